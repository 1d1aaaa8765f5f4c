"""The C-ECHO and C-STORE SCP.

It runs one blocking thread for each connection. pynetdicom's server is not used because it polls,
trusts the lengths that a caller states and keeps a stalled caller's slot for good.
"""
