"""The node process: it runs the stages, supervises its children and never imports torch."""
