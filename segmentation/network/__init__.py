"""The Adaptive UNet, and the generators of its domain codes."""
