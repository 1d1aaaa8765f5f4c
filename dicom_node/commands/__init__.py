"""The `dicom-node` command: a module for each subcommand."""
