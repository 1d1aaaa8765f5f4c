"""Planning from headers: which route takes each stack, and which stacks are segmented together."""
