"""How often the shipped models hold what they should, and what they shouldn't."""
