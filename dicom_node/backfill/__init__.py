"""Pulling earlier studies from a peer: C-FIND, then C-MOVE to the node, behind live work."""
