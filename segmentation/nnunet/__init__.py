"""nnU-Net v2 as a second runtime. Only ``settings`` can be imported without its extra."""
