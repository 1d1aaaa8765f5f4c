"""Arrays in, masks out: the Adaptive UNet, its preprocessing and its model bundles."""
