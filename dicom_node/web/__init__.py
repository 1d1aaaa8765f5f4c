"""The admin's console: a process of its own, which meets the node only in the ledger."""
