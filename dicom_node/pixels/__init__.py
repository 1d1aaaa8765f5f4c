"""Stored pixels in, the arrays that a model reads out."""
