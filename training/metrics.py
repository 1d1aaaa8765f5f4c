"""How well a mask agrees with its label."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from segmentation.volume import Volume


def dice(found: np.ndarray, truth: np.ndarray) -> float:
    """``2·|A ∩ B| / (|A| + |B|)``, from 0 to 100; two empty masks agree wholly."""
    total = np.count_nonzero(found) + np.count_nonzero(truth)
    return 200 * np.count_nonzero(found & truth) / total if total else 100.0


def hd95(found: np.ndarray, truth: np.ndarray, volume: Volume) -> float:
    """The 95th percentile of the distances between two surfaces, in mm, the larger way round.

    It is 0 if both masks are empty, and NaN if only one is.
    """
    if not (found.any() and truth.any()):
        return float("nan") if found.any() or truth.any() else 0.0
    one, other = _surface(found, volume), _surface(truth, volume)
    ways = KDTree(other).query(one)[0], KDTree(one).query(other)[0]
    return float(max(np.percentile(distances, 95) for distances in ways))


def _surface(mask: np.ndarray, volume: Volume) -> np.ndarray:
    """(n, 3) positions of the mask's outer voxels."""
    box = ndimage.find_objects(mask.astype(np.uint8))[0]
    outer = np.argwhere(mask[box] & ~ndimage.binary_erosion(mask[box]))
    places = outer + np.array([side.start for side in box])
    return volume.origins[places[:, 0]] + places[:, 1:] @ [volume.row_step, volume.column_step]
