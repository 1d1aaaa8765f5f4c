"""Masks in, DICOM objects and pictures out."""
