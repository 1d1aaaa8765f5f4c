"""Other patients: with the lesion gone, with another's as well, or with a fainter one."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from segmentation.scan import ScanFrame
from training.augment.volume import cloud, levels

Patient = tuple[ScanFrame, np.ndarray]
"""A frame and its targets."""

CROSSING = 0.02  # the share of a lesion that may lie opposite itself, and be left unlabelled
RIM = 6  # voxels around a lesion that its soft edge may reach


def healed(frame: ScanFrame, targets: np.ndarray) -> Patient:
    """The lesion replaced by what lies opposite it. Unchanged if it crosses the midline."""
    if frame.opposite is None or (lesion := _lesion(targets, blur=2, gain=4)) is None:
        return frame, targets
    box, share = lesion
    opposite, marked = frame.opposite[box], targets.max(axis=0) > 127
    if (marked[box] & marked.take(opposite)).sum() > CROSSING * marked.sum():
        return frame, targets
    pixels = frame.pixels.reshape(len(frame.pixels), -1)[:, opposite]
    return _pasted(frame, targets, box, share, pixels, np.zeros_like(targets[:, *box]))


def grafted(frame: ScanFrame, targets: np.ndarray, donor: Patient, rng: Generator) -> Patient:
    """With the donor's lesion, turned any way and at this image's levels, in a healthy place."""
    if (lesion := _lesion(donor[1], blur=1.5, gain=2.5)) is None:
        return frame, targets
    box, share = lesion
    (middle, spread), (own_middle, own_spread) = map(levels, (donor[0], frame))
    pixels = ((donor[0].pixels[:, *box] - middle) * (own_spread / spread) + own_middle).clip(0)
    share = share * ndimage.minimum_filter(donor[0].pixels[0][box] > donor[0].pixels.min(), 3)
    flips = tuple(axis for axis in (-1, -2, -3) if rng.random() < 0.5)
    pixels, labels, share = (np.flip(part, flips) for part in (pixels, donor[1][:, *box], share))

    free = (frame.pixels[0] > frame.pixels.min()) & (targets.max(axis=0) == 0)
    room = np.array(free.shape) - share.shape
    if room.min() < 0:
        return frame, targets
    corners = rng.integers(room + 1, size=(8, 3))
    boxes = [tuple(map(slice, corner, corner + share.shape)) for corner in corners]
    box = max(boxes, key=lambda box: (free[box] * share)[::2, ::2, ::2].sum())
    return _pasted(frame, targets, box, share * free[box], pixels, labels)


def recontrasted(frame: ScanFrame, targets: np.ndarray, gain: float) -> ScanFrame:
    """The lesion standing out ``gain`` times as far from the usual level."""
    if (lesion := _lesion(targets, blur=1, gain=1.5)) is None:
        return frame
    box, share = lesion
    pixels, (middle, _) = frame.pixels.copy(), levels(frame)
    part = pixels[:, *box]
    part += (part - middle) * (share * (part > pixels.min())) * (gain - 1)
    return replace(frame, pixels=pixels.clip(frame.pixels.min()))


def tinted(frame: ScanFrame, targets: np.ndarray, rng: Generator) -> ScanFrame:
    """Parts of the lesion at levels of their own, as another sequence might show them.

    The more segments a part lies in, the oftener it changes, and the brighter it may become.
    """
    if (lesion := _lesion(targets, blur=1, gain=1)) is None:
        return frame
    box, pixels, (middle, spread) = lesion[0], frame.pixels.copy(), levels(frame)
    part, depths = pixels[:, *box], (targets[:, *box] > 127).sum(axis=0)
    for depth in range(1, len(targets) + 1):
        if (region := depths == depth).any() and rng.random() < (depth / len(targets)) ** 2:
            wanted = middle + spread * rng.uniform(-2, 2 * depth, middle.shape)
            change = wanted - part[:, region].mean(axis=1).reshape(middle.shape)
            soft = ndimage.gaussian_filter(region.astype(np.float32), rng.uniform(0.5, 1.2))
            part += (
                soft * (part > frame.pixels.min()) * change * (1 + 0.3 * cloud(soft.shape, 16, rng))
            )
    return replace(frame, pixels=pixels.clip(frame.pixels.min()))


def _lesion(
    targets: np.ndarray, *, blur: float, gain: float
) -> tuple[tuple[slice, ...], np.ndarray] | None:
    """The box around all that is labelled, and in it a soft mask that is a little larger."""
    marked = targets.max(axis=0) > 127
    if not (boxes := ndimage.find_objects(marked.view(np.uint8))):
        return None
    box = tuple(slice(max(0, side.start - RIM), side.stop + RIM) for side in boxes[0])
    soft = ndimage.gaussian_filter(marked[box].astype(np.float32), blur, truncate=2.5)
    return box, np.maximum((gain * soft).clip(max=1), marked[box])


def _pasted(
    frame: ScanFrame,
    targets: np.ndarray,
    box: tuple[slice, ...],
    share: np.ndarray,
    pixels: np.ndarray,
    labels: np.ndarray,
) -> Patient:
    new_pixels, new_targets = frame.pixels.copy(), targets.copy()
    new_pixels[:, *box] += share * (pixels - new_pixels[:, *box])
    new_targets[:, *box] = np.where(share > 0.5, labels, targets[:, *box])
    return replace(frame, pixels=new_pixels), new_targets
