"""Fit each kind of domain prior generator."""
