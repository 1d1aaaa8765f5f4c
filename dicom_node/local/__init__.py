"""Segmenting files on a disk, for `dicom-node segment` and for Python."""
