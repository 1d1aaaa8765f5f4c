"""Turning a trained nnU-Net v2 into a bundle."""
