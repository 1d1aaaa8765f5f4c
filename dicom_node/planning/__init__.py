"""Headers in, orders out: which images form a stack, and which route takes it."""
