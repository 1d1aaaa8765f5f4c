"""What is measured of a mask: its size, its lesions, their side and their diameters."""
