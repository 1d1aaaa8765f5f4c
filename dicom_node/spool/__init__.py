"""The spool: the files that a node shares with its workers."""
