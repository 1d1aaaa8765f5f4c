"""The node beside its peers, timed in turns in one run."""
