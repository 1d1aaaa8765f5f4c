"""Files in, their headers out: objects and frames, as every stage reads them."""
