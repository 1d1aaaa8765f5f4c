"""Threads, child processes and the lock that the node's stages run on."""
