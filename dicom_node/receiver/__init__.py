"""The C-ECHO and C-STORE SCP.

pynetdicom encodes and decodes the negotiation. The loop around it is ours, one blocking thread
for each connection, because pynetdicom's own polls, trusts the lengths that a caller states and
keeps a stalled caller's slot for good.
"""
