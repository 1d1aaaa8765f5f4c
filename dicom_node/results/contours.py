"""The outlines of a mask, as closed polygons that hold exactly the centres of its pixels.

They run half way between marked and unmarked pixels. A hole is joined to the outline around it
by a channel of no width (DICOM's "keyhole"), and an island in a hole is a polygon of its own. So
readers agree on them, whether they unite a slice's polygons or take their exclusive or.
"""

import cv2
import numpy as np

from segmentation.measurement.lesions import box_around


def polygons(mask: np.ndarray, most_points: int) -> list[np.ndarray]:
    """Outline a mask.

    Each polygon is (points, 2) in rows and columns, and one with too many points is cut into
    several.
    """
    if not mask.any():
        return []
    box = box_around(mask)
    part = mask[box]
    found = _traced(part)
    if max(map(len, found)) > most_points:
        axis = int(np.argmax(part.shape))
        first, second = np.array_split(part, 2, axis)
        shift = np.eye(2)[axis] * first.shape[axis]
        found = polygons(first, most_points) + [p + shift for p in polygons(second, most_points)]
    return [polygon + np.array([side.start for side in box]) for polygon in found]


def _traced(mask: np.ndarray) -> list[np.ndarray]:
    """The mask is interpolated onto the centres, edges and corners of its pixels, and traced."""
    lattice = np.zeros(2 * np.array(mask.shape) + 3, np.uint8)
    lattice[2:-2:2, 2:-2:2] = mask
    weights = np.array([1, 2, 1])
    inside = cv2.sepFilter2D(lattice, -1, weights, weights, borderType=cv2.BORDER_CONSTANT) >= 2
    outlines, (hierarchy,) = cv2.findContours(
        inside.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE
    )
    points, parents = [outline[:, 0, ::-1] for outline in outlines], hierarchy[:, 3]
    return [
        _corners(_with_holes(points[at], [points[i] for i in np.flatnonzero(parents == at)])) / 2
        - 1
        for at in np.flatnonzero(parents < 0)
    ]


def _with_holes(outline: np.ndarray, holes: list[np.ndarray]) -> np.ndarray:
    """Each channel runs up from a hole's leftmost point, between two columns of pixels.

    It ends on the outline, or on a hole that begins further left and so is part of it by then.
    """
    started = [np.roll(hole, -np.lexsort(hole.T)[0], axis=0) for hole in holes]
    for hole in sorted(started, key=lambda hole: (hole[0, 1], hole[0, 0])):
        row, column = hole[0]
        above = np.flatnonzero((outline[:, 1] == column) & (outline[:, 0] < row))
        end = above[outline[above, 0].argmax()]
        outline = np.concatenate([outline[: end + 1], hole, hole[:1], outline[end:]])
    return outline


def _corners(polygon: np.ndarray) -> np.ndarray:
    """Keep only the points at which a polygon turns."""
    directions = np.sign(polygon - np.roll(polygon, 1, axis=0))
    return polygon[(directions != np.roll(directions, -1, axis=0)).any(axis=1)]
