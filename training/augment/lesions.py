"""Other patients: with the lesion gone, with another's as well, or with a fainter one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from segmentation.resampling import blurred
from training.augment.compose import Transform
from training.augment.fields import floors, levels, smooth_field
from training.samples import Sample

CROSSING = 0.02  # the share of a lesion that may lie opposite itself, and be left unlabelled
RIM = 6  # voxels around a lesion that its soft edge may reach

Box = tuple[slice, ...]


class RandomLesionRemoval(Transform[Sample]):
    """Replaces the lesion by what lies opposite it, unless it crosses the midline."""

    def apply(self, item: Sample, rng: Generator) -> Sample:
        volume, targets = item.volume, item.targets
        if volume.opposite is None or (lesion := _lesion(item, blur=2, gain=4)) is None:
            return item
        box, share = lesion
        opposite, marked = volume.opposite[box], targets.max(axis=0) > 127
        if (marked[box] & marked.take(opposite)).sum() > CROSSING * marked.sum():
            return item
        pixels = volume.pixels.reshape(len(volume.pixels), -1)[:, opposite]
        return _pasted(item, box, share, pixels, np.zeros_like(targets[:, *box]))


@dataclass(frozen=True)
class RandomLesionGraft(Transform[Sample]):
    """Sets a donor's lesion in a healthy place, turned any way and at this image's levels.

    Half of the time the sample's own lesion is removed first.
    """

    donors: Sequence[Sample]

    def apply(self, item: Sample, rng: Generator) -> Sample:
        donors = [donor for donor in self.donors if _can_give(donor, item)]
        donor = donors[rng.integers(len(donors))] if donors else None
        if not donor or (lesion := _lesion(donor, blur=1.5, gain=2.5)) is None:
            return item
        item, (box, share) = RandomLesionRemoval(0.5)(item, rng), lesion
        own, names = item.volume.pixels, item.volume.inputs
        given = donor.volume.subset(names).pixels if names else donor.volume.pixels
        (middle, spread), (own_middle, own_spread) = levels(given), levels(own)
        pixels = (given[:, *box] - middle) * (own_spread / spread) + own_middle
        share = share * ndimage.minimum_filter(given[0][box] > given[0].min(), 3)
        flips = tuple(axis for axis in (-1, -2, -3) if rng.random() < 0.5)
        pixels, labels, share = (
            np.flip(part, flips)
            for part in (np.maximum(pixels, floors(own)), donor.targets[:, *box], share)
        )

        free = (own[0] > own[0].min()) & (item.targets.max(axis=0) == 0)
        room = np.array(free.shape) - share.shape
        if room.min() < 0:
            return item
        corners = rng.integers(room + 1, size=(8, 3))
        boxes = [tuple(map(slice, corner, corner + share.shape)) for corner in corners]
        box = max(boxes, key=lambda box: (free[box][::2, ::2, ::2] * share[::2, ::2, ::2]).sum())
        return _pasted(item, box, share * free[box], pixels, labels)


@dataclass(frozen=True)
class RandomLesionContrast(Transform[Sample]):
    """Multiplies how far the lesion stands out from the usual level, by a gain for each channel."""

    gains: tuple[float, float]

    def apply(self, item: Sample, rng: Generator) -> Sample:
        if (lesion := _lesion(item, blur=1, gain=1.5)) is None:
            return item
        (box, share), pixels = lesion, item.volume.pixels.copy()
        low, (middle, _) = floors(pixels), levels(pixels)
        part, gains = pixels[:, *box], rng.uniform(*self.gains, middle.shape).astype(np.float32)
        part += (part - middle) * (share * (part > low)) * (gains - 1)
        np.maximum(part, low, out=part)
        return item.with_pixels(pixels)


class RandomLesionLevels(Transform[Sample]):
    """Gives parts of the lesion levels of their own, as another sequence might show them.

    The more segments a part lies in, the oftener it changes, and the brighter it may become.
    """

    def apply(self, item: Sample, rng: Generator) -> Sample:
        if (lesion := _lesion(item, blur=1, gain=1)) is None:
            return item
        box, pixels, count = lesion[0], item.volume.pixels.copy(), len(item.targets)
        low, (middle, spread) = floors(pixels), levels(pixels)
        part, depths = pixels[:, *box], (item.targets[:, *box] > 127).sum(axis=0)
        for depth in range(1, count + 1):
            if (region := depths == depth).any() and rng.random() < (depth / count) ** 2:
                wanted = middle + spread * rng.uniform(-2, 2 * depth, middle.shape)
                change = wanted - part[:, region].mean(axis=1).reshape(middle.shape)
                soft = ndimage.gaussian_filter(region.astype(np.float32), rng.uniform(0.5, 1.2))
                part += soft * (part > low) * change * (1 + 0.3 * smooth_field(soft.shape, 16, rng))
        return item.with_pixels(np.maximum(pixels, low))


def _can_give(donor: Sample, recipient: Sample) -> bool:
    """Whether it has a lesion, in each of the recipient's channels and labelled as fully."""
    return (
        bool(donor.labelled[0] and donor.foreground_points)
        and set(recipient.case.channels) <= set(donor.case.channels)
        and all(np.greater_equal(donor.labelled, recipient.labelled))
    )


def _lesion(sample: Sample, *, blur: float, gain: float) -> tuple[Box, np.ndarray] | None:
    """The box around all that is labelled, and in it a soft mask that is a little larger.

    There is none unless the first segment, which stands for the whole lesion, is labelled.
    """
    marked = sample.targets.max(axis=0) > 127
    if not (sample.labelled[0] and (boxes := ndimage.find_objects(marked.view(np.uint8)))):
        return None
    box = tuple(slice(max(0, side.start - RIM), side.stop + RIM) for side in boxes[0])
    soft = blurred(marked[box].astype(np.float32), np.full(3, blur))
    return box, np.maximum((gain * soft).clip(max=1), marked[box])


def _pasted(
    sample: Sample, box: Box, share: np.ndarray, pixels: np.ndarray, labels: np.ndarray
) -> Sample:
    new_pixels, new_targets = sample.volume.pixels.copy(), sample.targets.copy()
    new_pixels[:, *box] += share * (pixels - new_pixels[:, *box])
    new_targets[:, *box] = np.where(share > 0.5, labels, new_targets[:, *box])
    return sample.with_pixels(new_pixels, new_targets)
