"""Headers in, jobs out: which route takes each stack, and which stacks are segmented together."""
