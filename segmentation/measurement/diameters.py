"""A lesion's longest diameter in the patient's axial plane, and the longest one across that.

Its surface is placed in the patient and cut there, so the plane and tilt of the series don't
matter. The surface runs half way between marked and unmarked voxels.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.distance import pdist
from skimage.measure import marching_cubes

from segmentation.volume import Volume

MOST_SECTIONS = 128  # of a series that is not axial
CHORDS = 201  # tried along the long axis
EQUAL_MM = 1e-3


@dataclass(frozen=True, eq=False)
class Diameters:
    """Each axis is (2, 3): its two ends in LPS, on the lesion's outline in one axial section."""

    long_axis: np.ndarray
    short_axis: np.ndarray

    @property
    def level(self) -> float:
        """The section's height along the patient's superior axis."""
        return float(self.long_axis[0, 2])

    @property
    def lengths(self) -> tuple[float, float]:
        """The long and the short axis, in mm."""
        long, short = (float(pdist(ends)[0]) for ends in (self.long_axis, self.short_axis))
        return round(long, 1), round(short, 1)


def axial_diameters(lesion: np.ndarray, corner: np.ndarray, volume: Volume) -> Diameters:
    """`lesion` is a bool box of the volume's voxels, whose first has the index `corner`."""
    vertices, faces, _, _ = marching_cubes(np.pad(lesion, 1), 0.5)
    points = volume.points_at(vertices + corner - 1)
    triangles, heights = points[faces], points[faces, 2]
    lowest, highest = heights.min(axis=1), heights.max(axis=1)
    if volume.is_axial:
        middle = corner + np.array(lesion.shape) / 2 * (0, 1, 1)
        levels = volume.points_at(middle + np.outer(range(len(lesion)), (1, 0, 0)))[:, 2]
    else:
        levels = np.linspace(lowest.min(), highest.max(), MOST_SECTIONS + 3)[1:-1]

    def outline(level: float) -> np.ndarray:
        cut = triangles[(lowest <= level) & (highest > level)]
        edges = np.stack([cut, np.roll(cut, 1, axis=1)], axis=2).reshape(-1, 2, 3)
        return _crossings(edges, axis=2, at=level).reshape(-1, 2, 3)

    axes = np.array([_farthest_apart(outline(level)) for level in np.sort(levels)])
    long_axis = axes[_longest(np.linalg.norm(axes[:, 1] - axes[:, 0], axis=1))]
    return Diameters(long_axis, _across(long_axis, outline(long_axis[0, 2])))


def _crossings(lines: np.ndarray, *, axis: int, at: float) -> np.ndarray:
    """The points where (n, 2, 3) lines pass the value `at` along an axis."""
    is_beyond = lines[..., axis] > at
    starts, ends = lines[is_beyond[:, 0] != is_beyond[:, 1]].transpose(1, 0, 2)
    shares = (at - starts[:, axis]) / (ends - starts)[:, axis]
    points = starts + shares[:, None] * (ends - starts)
    points[:, axis] = at
    return points


def _farthest_apart(outline: np.ndarray) -> np.ndarray:
    """The two such points of a section's (n, 2, 3) lines."""
    points = outline.reshape(-1, 3)
    if not len(points):
        return np.zeros((2, 3))
    flat = (points - points[0])[:, :2].astype(np.float32)
    hull = points[cv2.convexHull(flat, returnPoints=False).ravel()]
    distances = np.linalg.norm(hull[:, None] - hull, axis=-1)
    return hull[list(np.unravel_index(distances.argmax(), distances.shape))]


def _across(long_axis: np.ndarray, outline: np.ndarray) -> np.ndarray:
    """The longest line at right angles to the long axis that ends on the outline."""
    start, end = long_axis
    length = np.linalg.norm(end - start)
    x, y, _ = (end - start) / length
    turn = np.array([[x, y, 0], [-y, x, 0], [0, 0, 1]])
    turned = (outline - start) @ turn.T
    cuts = (_crossings(turned, axis=0, at=at) for at in np.linspace(0, length, CHORDS))
    chords = np.array([cut[[cut[:, 1].argmin(), cut[:, 1].argmax()]] for cut in cuts if len(cut)])
    return chords[_longest(chords[:, 1, 1] - chords[:, 0, 1])] @ turn + start


def _longest(lengths: np.ndarray) -> int:
    """Return the index of the longest. Of several equals, the middle one shows the lesion best."""
    equals = np.flatnonzero(lengths > lengths.max() - EQUAL_MM)
    return int(equals[len(equals) // 2])
