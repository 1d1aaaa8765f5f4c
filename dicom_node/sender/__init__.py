"""Sending results to peers, by C-STORE or STOW-RS, and saying why that fails."""
