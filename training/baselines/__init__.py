"""Test-time adaptation by back-propagation, which the Adaptive UNet is compared with."""
