"""Set a stripped brain in a synthetic head: fluid, skull, scalp, face, eyes and neck.

No two heads share their shapes or levels, and the levels follow no one sequence, so a network
can only learn to know the brain itself. Lengths are millimetres; levels are multiples of the
brain's median.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from training.augment.compose import Transform
from training.augment.fields import smooth_field
from training.samples import Sample

ROOM = np.array([(90, 20), (30, 20), (20, 20)])  # below and above, before and behind, each side

Axes = tuple[np.ndarray, ...]
"""z, y and x, shaped to broadcast."""


@dataclass(frozen=True)
class RandomHead(Transform[Sample]):
    """Shows the brain, which must be the first target, in a head with noisy air and a random view.

    A real head keeps its skull. The share ``brainless`` of the synthetic ones is filled with
    something else, in which no brain must be found.
    """

    brainless: float

    def apply(self, item: Sample, rng: Generator) -> Sample:
        spacing, pixels = np.array(item.volume.grid.spacing), item.volume.pixels
        margins = [(0, 0), *(ROOM * item.case.stripped / spacing[:, None]).astype(int)]
        head, targets = np.pad(pixels - pixels.min(), margins), np.pad(item.targets, margins)
        share = targets[0] / np.float32(255)
        head /= np.median(head[:, share > 0.5], axis=1)[:, None, None, None]
        if item.case.stripped:
            if rng.random() < self.brainless:
                plain = np.float32(rng.uniform(0.3, 1.5))
                head = (share * (_flesh(share.shape, rng) if rng.random() < 0.5 else plain))[None]
                targets = np.zeros_like(targets)
            head = head + (1 - share) * _surroundings(share > 0.5, spacing, rng)
        head *= np.exp(rng.uniform(0, 0.25) * smooth_field(share.shape, 3, rng))
        head = np.hypot(head, rng.uniform(0, 0.06) * rng.standard_normal(share.shape, np.float32))
        box = _field_of_view(share > 0.5, spacing, rng)
        pixels = np.broadcast_to(head, (len(pixels), *share.shape))[:, *box]
        return item.with_pixels(pixels.astype(np.float32), targets[:, *box].copy())


def _surroundings(brain: np.ndarray, spacing: np.ndarray, rng: Generator) -> np.ndarray:
    shape, axes = brain.shape, _axes(brain, spacing)
    away = ndimage.distance_transform_edt(~brain, spacing).astype(np.float32)
    away = ndimage.uniform_filter(away, 3) * 0.6 + away * 0.4 - float(spacing.mean()) / 2
    fat, fluid = rng.uniform(0.5, 2.6), rng.uniform(*((0, 0.5) if rng.random() < 0.65 else (1, 3)))
    bone = rng.uniform(0, 0.15)
    layers = [  # from the brain outwards: thickness, level
        (rng.uniform(0, 4), fluid),
        (rng.uniform(0, 1.5), rng.uniform(0.2, 1.8)),
        (rng.uniform(1, 3), bone),
        (rng.uniform(0, 5), rng.uniform(0.1, 0.9) * fat),
        (rng.uniform(1, 3), bone),
    ]
    skull = sum(thickness for thickness, _ in layers)
    scalp = rng.uniform(3, 9)
    depth = -_outside(away - skull - scalp, axes, rng) + 1.5 * smooth_field(shape, 7, rng)

    head = _flesh(shape, rng, fat=fat)
    head = _painted(head, fat * np.exp(0.15 * smooth_field(shape, 20, rng)), depth - scalp)
    _add_eyes(head, axes, fat, rng)
    # The base of the skull is paper-thin in places, and the vault uneven.
    stretched = away * np.exp(
        0.3 * smooth_field(shape, 9, rng) + rng.uniform(0, 0.9) * (axes[0] < -8)
    )
    for thickness, level in reversed(layers):
        head = _painted(head, level, stretched - skull)
        skull -= thickness
    return _painted(_with_cord(head, brain, axes, fluid, rng), 0, depth)


def _axes(brain: np.ndarray, spacing: np.ndarray) -> Axes:
    """Return the positions along each axis, in millimetres from the brain's centre."""
    centre = np.argwhere(brain[::2, ::2, ::2]).mean(axis=0) * 2
    lines = zip(brain.shape, centre, spacing, strict=True)
    return np.ix_(*(((np.arange(n) - at) * step).astype(np.float32) for n, at, step in lines))


def _outside(cranium: np.ndarray, axes: Axes, rng: Generator) -> np.ndarray:
    """Roughly the distance from the skin of a cranium that is joined to a face and a neck."""
    face = _ellipsoid(axes, rng.normal((-62, -38, 0), 5), rng.normal((66, 56, 62), 5))
    neck = _ellipsoid(axes, rng.normal((-120, 22, 0), 6), rng.normal((130, 62, 60), 7))
    return -6 * np.log(sum(np.exp(-part.clip(-200, 200) / 6) for part in (cranium, face, neck)))


def _ellipsoid(axes: Axes, centre: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Return roughly how far each voxel lies outside an ellipsoid."""
    terms = zip(axes, centre.tolist(), radii.tolist(), strict=True)
    return (np.sqrt(sum(((axis - c) / r) ** 2 for axis, c, r in terms)) - 1) * float(radii.min())


def _flesh(shape: tuple[int, ...], rng: Generator, *, fat: float = 1.5) -> np.ndarray:
    """Muscles and glands, parted by fat, bone and air, much alike on the left and the right."""

    def pattern(knots: int) -> np.ndarray:
        noise = smooth_field(shape, knots, rng) + 0.35 * smooth_field(shape, 2 * knots, rng)
        return noise + rng.uniform(0.3, 1) * noise[..., ::-1]

    flesh = rng.uniform(0.35, 1.1) * np.exp(rng.uniform(0.05, 0.25) * pattern(14))
    flesh = _painted(flesh, fat, 8 * (np.abs(pattern(9)) - rng.uniform(0, 0.3)))
    return _painted(flesh, rng.uniform(0, 0.15), 8 * (rng.uniform(0.4, 1.3) - pattern(10)))


def _add_eyes(head: np.ndarray, axes: Axes, fat: float, rng: Generator) -> None:
    both, centre = (*axes[:2], np.abs(axes[2])), rng.normal((-36, -76, 32), (4, 4, 2))
    orbit = _ellipsoid(both, np.add(centre, (2, 14, -3)), rng.normal((16, 28, 16), 1.5))
    globe = _ellipsoid(both, centre, np.full(3, 12.0))
    head[:] = _painted(_painted(head, fat, orbit), rng.uniform(0, 1.6) ** 2, globe)


def _with_cord(
    head: np.ndarray, brain: np.ndarray, axes: Axes, fluid: float, rng: Generator
) -> np.ndarray:
    z, y, x = axes
    lowest = np.argwhere(brain)[:12].mean(axis=0).astype(int)
    below = z.flat[lowest[0]] - z
    across = np.hypot(y - y.flat[lowest[1]] - rng.uniform(-0.1, 0.3) * below, x) + 99 * (below < -6)
    return _painted(_painted(head, fluid, across - 10), rng.uniform(0.8, 1.2), across - 5)


def _painted(image: np.ndarray, level: float | np.ndarray, outside: np.ndarray) -> np.ndarray:
    """``level`` where the distance ``outside`` is negative, with an edge 3 mm wide."""
    return (image + (level - image) * (0.5 - outside / 3).clip(0, 1)).astype(np.float32, copy=False)


def _field_of_view(brain: np.ndarray, spacing: np.ndarray, rng: Generator) -> tuple[slice, ...]:
    """Some faces of the box lie close to the brain, and a few cut it."""
    (box,) = ndimage.find_objects(brain.view(np.uint8))
    close = rng.random((3, 2)) < [(0.6, 0.25), (0.15, 0.15), (0.25, 0.25)]
    gaps = np.where(close, rng.uniform(-0.25, 1, (3, 2)), 2) * ROOM / spacing[:, None]
    return tuple(
        slice(max(0, side.start - int(before)), side.stop + int(after))
        for side, (before, after) in zip(box, gaps, strict=True)
    )
