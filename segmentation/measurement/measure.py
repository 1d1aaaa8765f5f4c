"""Measure each segment as its bundle asks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import compress

import numpy as np

from segmentation.manifest import Segment
from segmentation.measurement.diameters import Diameters, axial_diameters
from segmentation.measurement.lesions import Lesions
from segmentation.measurement.side import Midline, Side, joint_side
from segmentation.segmenter import Image
from segmentation.volume import Volume

GAP_MM = 3  # pieces this close are one lesion, as the fragments of an enhancing rim are
SPECK_ML = 0.05  # a smaller lesion is not counted beside a larger one


@dataclass(frozen=True)
class Measured:
    """What is known of one segment. None stands for what was not asked for, or is not there.

    Attributes:
        size: In the `unit` mL for a volume, and in % of the field of view for a photograph.
        lesions: The number of its lesions.
        side: That of all its lesions together.
        largest_side: That of its largest lesion.
        diameters: Those of its largest lesion.
    """

    size: float
    unit: str
    lesions: int | None = None
    side: Side | None = None
    largest_side: Side | None = None
    diameters: Diameters | None = None


def measure(
    segments: Sequence[Segment],
    masks: Sequence[np.ndarray],
    image: Image,
    field: np.ndarray | None = None,
) -> list[Measured]:
    """Each mask is bool (frames, rows, columns), and a volume's frames are in spatial order.

    Args:
        field: bool (rows, columns), a photograph's field of view; all of it if None.
    """
    if isinstance(image, Volume):
        weights, unit = image.voxel_volumes / 1000, "mL"
    else:
        pixels = image[..., 0].size if field is None else np.count_nonzero(field)
        weights, unit = np.array([100 / max(pixels, 1)]), "%"
    midline = cache(partial(Midline.of, image))
    return [
        _measured(segment, mask, image, weights, unit, midline)
        for segment, mask in zip(segments, masks, strict=True)
    ]


def _measured(
    segment: Segment,
    mask: np.ndarray,
    image: Image,
    weights: np.ndarray,
    unit: str,
    midline: Callable[[], Midline],
) -> Measured:
    """`weights` holds the size of a pixel in each frame."""
    asked = segment.measurements
    size = float(f"{np.array([np.count_nonzero(frame) for frame in mask]) @ weights:.6g}")
    if not (asked and size):
        return Measured(size, unit, lesions=0 if "lesions" in asked else None)
    if not isinstance(image, Volume):
        return Measured(size, unit, Lesions.of(mask, weights, np.zeros(3, int)).count)
    steps = np.diff(image.heights), image.row_step, image.column_step
    spacing = np.array([np.median(np.abs(steps[0])), *map(np.linalg.norm, steps[1:])])
    lesions = Lesions.of(mask, weights, (GAP_MM / spacing + 0.01).astype(int))
    counted = lesions.sizes >= min(SPECK_ML, lesions.sizes.max())
    sides = midline().sides(lesions, image) if "side" in asked else []
    return Measured(
        size,
        unit,
        int(counted.sum()) if "lesions" in asked else None,
        side=joint_side(list(compress(sides, counted))),
        largest_side=sides[lesions.largest - 1] if sides else None,
        diameters=axial_diameters(*lesions.cut_out(lesions.largest), image)
        if "diameters" in asked
        else None,
    )
