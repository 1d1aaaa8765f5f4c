"""Make training images look as if other cameras and scanners had taken them."""
