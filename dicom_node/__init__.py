"""A PACS node that segments what it is sent."""
