"""Training, evaluation and the domain-shift experiment."""
