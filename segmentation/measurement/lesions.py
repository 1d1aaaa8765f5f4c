"""The lesions of a mask, which are its connected components, less the narrow gaps between them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

TOUCHING = np.ones((3, 3, 3))  # by a face, an edge or a corner


@dataclass(frozen=True, eq=False)
class Lesions:
    """Lesions are numbered from 1.

    Attributes:
        labels: (frames, rows, columns), each voxel's lesion or 0, in the box around them all.
        corner: The index in the whole mask of the box's first voxel.
        weights: The size of a voxel in each frame of the box.
        sizes: (count,), the size of each lesion.
    """

    labels: np.ndarray
    corner: np.ndarray
    weights: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, mask: np.ndarray, weights: np.ndarray, gaps: np.ndarray) -> Self:
        """The mask must not be empty.

        Args:
            weights: The size of a voxel in each frame.
            gaps: Along each axis, the most voxels that may lie between two pieces of one lesion.
        """
        box = box_around(mask)
        grown = ndimage.maximum_filter(mask[box], gaps + 1, mode="constant")
        labels, count = ndimage.label(grown, TOUCHING)
        labels *= mask[box]
        sizes = np.zeros(count + 1)
        for frame, weight in zip(labels, weights[box[0]], strict=True):
            sizes += weight * np.bincount(frame.ravel(), minlength=count + 1)
        return cls(labels, np.array([side.start for side in box]), weights[box[0]], sizes[1:])

    @property
    def count(self) -> int:
        return len(self.sizes)

    @property
    def largest(self) -> int:
        return int(self.sizes.argmax()) + 1

    def cut_out(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """One lesion's mask in its own box, and the index of that box in the whole mask."""
        mask = self.labels == number
        box = box_around(mask)
        return mask[box], self.corner + [side.start for side in box]

    def by_frame(self) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
        """For each frame, its marked voxels' (n, 3) indices and (n,) lesions, and their size."""
        for at, (frame, weight) in enumerate(zip(self.labels, self.weights, strict=True)):
            yield np.argwhere(frame[None]) + self.corner + (at, 0, 0), frame[frame > 0], weight


def box_around(mask: np.ndarray) -> tuple[slice, ...]:
    """The smallest box that holds all of a mask, which must not be empty."""
    axes = set(range(mask.ndim))
    hits = (np.flatnonzero(mask.any(axis=tuple(axes - {axis}))) for axis in sorted(axes))
    return tuple(slice(hit[0], hit[-1] + 1) for hit in hits)
