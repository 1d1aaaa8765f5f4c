"""Which side of the body a lesion is on.

The scanner's origin says nothing of that, as patients lie off centre and turn their heads. The
midline is the plane about which the image is most symmetric.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from segmentation.measurement.lesions import Lesions
from segmentation.segmenter import Image
from segmentation.volume import Grid, Volume

Side = Literal["left", "right", "bilateral"]

SPACING = (2.0, 2.0, 2.0)  # of the grid on which the midline is found
LEAST_SHARE = 0.25  # of a lesion that each side must hold for it to be bilateral


@dataclass(frozen=True, eq=False)
class Midline:
    """The plane `leftwards · point = offset`, in LPS."""

    leftwards: np.ndarray
    offset: float

    @classmethod
    def of(cls, image: Image) -> Self:
        # These import torch, which is slow, and which the readers of results do without.
        from segmentation.preprocessing.scan import foreground
        from segmentation.preprocessing.symmetry import midplane

        assert isinstance(image, Volume)
        grid = Grid.covering(image, SPACING)
        (pixels,) = grid.sample(image.holding(image.voxels[:1]))
        body = pixels[foreground(pixels)]
        usual = np.median(body) if body.size else pixels.max()  # a lesion may be brighter
        normal, offset = midplane(pixels.clip(max=usual) - pixels.min(), SPACING)
        return cls(normal[::-1], float(offset + normal @ grid.origin))

    def sides(self, lesions: Lesions, volume: Volume) -> list[Side]:
        """The side of each lesion."""
        left = np.zeros(lesions.count + 1)
        for indices, numbers, weight in lesions.by_frame():
            is_left = volume.points_at(indices) @ self.leftwards > self.offset
            left += weight * np.bincount(numbers[is_left], minlength=len(left))
        return [
            "right" if share < LEAST_SHARE else "left" if share > 1 - LEAST_SHARE else "bilateral"
            for share in left[1:] / lesions.sizes
        ]


def joint_side(sides: Sequence[Side]) -> Side | None:
    """The side of several lesions together."""
    return "bilateral" if len(set(sides)) > 1 else next(iter(sides), None)
