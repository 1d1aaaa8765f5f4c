"""Read labelled images in the layouts that people keep them in."""
