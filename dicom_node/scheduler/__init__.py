"""From complete batches to jobs, out to the workers and back into the ledger."""
