"""The soak: many senders, random kills and outages, and a count of what was lost or doubled."""
