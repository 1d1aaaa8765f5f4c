"""A node and a stand-in PACS on loopback, with a real photograph between them."""
