"""The ledger's formats: the first, and each step to the next."""
