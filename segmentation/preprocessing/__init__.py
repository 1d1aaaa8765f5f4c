"""Bring an image to the scale and contrast that a network reads, and its result back."""
