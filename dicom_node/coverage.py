"""Noticing, in the pixels, a head series whose transfer stopped part of the way through."""

import numpy as np

from segmentation.manifest import Manifest
from segmentation.volume import Volume

HEAD_PARTS = frozenset({"HEAD", "BRAIN"})
WELL_INSIDE = 0.75  # of the largest section's area
SHORTEST_HEAD_MM = 100  # from the vertex to the base of the brain, generously


def cut_short(volume: Volume, manifest: Manifest) -> str | None:
    """Return a reason if the stack seems to end inside a head that the model needs whole.

    A head tapers towards every end but the neck. Other anatomy gives no such sign.
    """
    if not HEAD_PARTS.intersection(map(str.upper, manifest.accepts.body_parts)):
        return None
    upwards = np.argsort(volume.heights * (1 if volume.normal[2] >= 0 else -1))
    coarse = volume.voxels[0, :, ::4, ::4]
    low, high = np.percentile(coarse, [1, 99])
    areas = (coarse > low + 0.15 * (high - low)).sum(axis=(1, 2))[upwards]
    cut_below, cut_above = areas[[0, -1]] > WELL_INSIDE * areas.max()
    ends_at_neck = abs(volume.normal[2]) > 0.7 and np.ptp(volume.heights) >= SHORTEST_HEAD_MM
    if cut_above or (cut_below and not ends_at_neck):
        return "the stack ends well inside the anatomy"
    return None
