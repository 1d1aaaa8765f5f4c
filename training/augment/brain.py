"""What real brains have that is no tumour: wide ventricles, white-matter disease and cavities.

These transforms take a stripped brain, and know its sequences by the names of its channels.
Lengths are in millimetres along (z, y, x), and levels are multiples of the brain's median.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.random import Generator
from scipy import ndimage

from segmentation.network.dimensions import resize
from segmentation.resampling import blurred
from training.augment.compose import Transform
from training.augment.fields import floors, levels, smooth_field
from training.samples import Sample

FLUID = {"t1": (0.25, 0.55), "t1ce": (0.25, 0.55), "t2": (2.0, 3.0), "flair": (0.05, 0.5)}
GLIOSIS = {"t1": (0.65, 0.9), "t1ce": (0.7, 0.92), "t2": (1.3, 1.9), "flair": (1.25, 1.9)}
DEEP_REACH = np.array([42, 68, 52])
VENTRICLE_REACH = np.array([24, 48, 30])
ABOVE_CENTRE = np.array([12, 0, 0])  # of the ventricles, from the brain's centre of mass


@dataclass(frozen=True)
class DeepBrain:
    """A copy of a brain, with the box around its ventricles and deep white matter.

    Attributes:
        part: That box of ``pixels``, as a view to paint on.
        offsets: Each axis of the box, from its centre, shaped to broadcast.
        free: From 0 to 1, where the box holds brain that is clear of any lesion.
        ventricles: 1 in the fluid near the centre.
    """

    pixels: np.ndarray
    part: np.ndarray
    spacing: np.ndarray
    offsets: tuple[np.ndarray, ...]
    free: np.ndarray
    ventricles: np.ndarray

    @classmethod
    def of(cls, sample: Sample) -> Self:
        pixels, spacing = sample.volume.pixels.copy(), np.array(sample.volume.grid.spacing)
        centre = _brain_points(pixels).mean(axis=0) + ABOVE_CENTRE / spacing
        starts, stops = (centre + sign * DEEP_REACH / spacing for sign in (-1, 1))
        box = tuple(map(slice, starts.clip(0).astype(int), stops.astype(int)))
        lines = zip(pixels.shape[1:], box, centre, spacing, strict=True)
        offsets = np.ix_(
            *(((np.arange(n)[s] - at) * mm).astype(np.float32) for n, s, at, mm in lines)
        )
        part, (middle, spread) = pixels[:, *box], levels(pixels)
        lesion = blurred((sample.targets[:, *box].max(axis=0) > 0).astype(np.float32), 3 / spacing)
        free = (1 - 4 * lesion).clip(0) * (part[0] > pixels[0].min())
        signs = np.reshape(
            [1 if name == "t2" else -1 for name in sample.case.channels], middle.shape
        )
        fluid = ((part - middle) * (signs / spread).astype(np.float32)).mean(axis=0) > 1.6
        ventricles = fluid * (_radius(offsets, VENTRICLE_REACH) < 1) * (free > 0.9)
        return cls(pixels, part, spacing, offsets, free, ventricles.astype(np.float32))

    def nearness(self, mm: float) -> np.ndarray:
        """From 0 to 1, how much of the ventricles lies within about that distance."""
        soft = blurred(self.ventricles, mm / self.spacing)
        return soft / max(float(soft.max()), 1e-3)

    def distances(self) -> np.ndarray:
        """How far each voxel is from the ventricles, less the thinner sulci and fissures."""
        wide = (self.ventricles * blurred(self.ventricles, 2.5 / self.spacing))[
            ::2, ::2, ::2
        ] > 0.35
        if not wide.any():
            return np.full(self.free.shape, np.inf, np.float32)
        mm = ndimage.distance_transform_edt(~wide, 2 * self.spacing).astype(np.float32)
        return resize(torch.from_numpy(mm)[None, None], self.free.shape)[0, 0].numpy()

    def with_gliosis(self, diseased: np.ndarray, sample: Sample, rng: Generator) -> Sample:
        """The sample with the white matter in that part of the box scarred."""
        z, _, x = self.offsets
        white = (np.abs(x) > 6) & (z > -18) & (_radius(self.offsets, 0.92 * DEEP_REACH) < 1)
        share = blurred((diseased & white).astype(np.float32), np.full(3, rng.uniform(0.5, 1.3)))
        share *= self.free * (1 - _soft(self.ventricles))
        low = floors(self.pixels)
        self.part[:] += (self.part - low) * share * (_drawn(GLIOSIS, sample, rng) - 1)
        return sample.with_pixels(self.pixels)

    def symmetric_field(self, knots: int, rng: Generator) -> np.ndarray:
        """Smooth noise that is much alike on the left and the right."""
        noise = smooth_field(self.free.shape, knots, rng)
        return (noise + rng.uniform(0.5, 1) * noise[..., ::-1]) / 1.3


class RandomWideVentricles(Transform[Sample]):
    def apply(self, item: Sample, rng: Generator) -> Sample:
        brain = DeepBrain.of(item)
        if not brain.ventricles.any():
            return item
        near = brain.nearness(rng.uniform(2.5, 5.5)) * np.exp(0.25 * brain.symmetric_field(5, rng))
        share = _soft(near > rng.uniform(0.17, 0.45)) * brain.free
        inner = brain.part[:, brain.ventricles > 0]
        for name, part, fluid in zip(item.case.channels, brain.part, inner, strict=True):
            level = np.percentile(fluid, 80 if name == "t2" else 20)
            part += share * (level * _grain(share.shape, rng) - part)
        return item.with_pixels(np.maximum(brain.pixels, floors(item.volume.pixels)))


class RandomWhiteMatterDisease(Transform[Sample]):
    """Thin caps on the ventricles, and patches deep in the white matter of both sides."""

    def apply(self, item: Sample, rng: Generator) -> Sample:
        brain, severity = DeepBrain.of(item), rng.random()
        shape, (z, y, x) = brain.free.shape, brain.offsets
        near = brain.nearness(2.5 + 5 * severity) * np.exp(0.5 * brain.symmetric_field(6, rng))
        ragged = 0.6 * smooth_field(shape, 30, rng) + smooth_field(shape, 16, rng)
        caps = near * (0.6 + np.abs(y) / 35) * np.exp(0.3 * ragged) > rng.uniform(0.2, 0.45)
        deep = _radius((z - 10, y, np.abs(x) - 24), np.array([24, 48, 15]))
        patches = ragged + 0.7 * brain.symmetric_field(6, rng) - 1.6 * deep**2 > 1.5 - 2 * severity
        return brain.with_gliosis(caps | patches, item, rng)


class RandomConfluentDisease(Transform[Sample]):
    """Severe white-matter disease: a band around both ventricles, thickest at their horns."""

    def apply(self, item: Sample, rng: Generator) -> Sample:
        brain = DeepBrain.of(item)
        shape, (_, y, _) = brain.free.shape, brain.offsets
        thickness = rng.uniform(5, 12) * (0.5 + np.minimum(np.abs(y) / 32, 1.1) ** 2)
        unevenness = 0.3 * brain.symmetric_field(6, rng) + 0.25 * smooth_field(shape, 20, rng)
        distances = brain.distances()
        # Where a tumour hides or presses on one side, disease on the other would look like tumour.
        distances = np.maximum(distances, distances[..., ::-1] - 5)
        band = (distances < thickness * np.exp(unevenness)) & (brain.free[..., ::-1] > 0.5)
        return brain.with_gliosis(band, item, rng)


class RandomCavity(Transform[Sample]):
    """A resection that opens to the surface, mostly at the lesion, with fluid and a thin scar."""

    def apply(self, item: Sample, rng: Generator) -> Sample:
        pixels, targets = item.volume.pixels.copy(), item.targets.copy()
        spacing, points = np.array(item.volume.grid.spacing), _brain_points(pixels)
        centre, lesions = points.mean(axis=0), item.foreground_points
        towards = rng.choice(lesions[0] if lesions and rng.random() < 0.7 else points) - centre
        towards = towards / (np.linalg.norm(towards) + 1e-6)
        along = (points - centre) @ towards
        on_ray = np.linalg.norm(points - centre - along[:, None] * towards, axis=1) < 5
        radii = rng.uniform(10, 22) * rng.uniform(0.75, 1.3, 3) / spacing
        place = centre + towards * (along[on_ray].max(initial=0) - 0.7 * radii.mean())
        ends = ((place + sign * 1.7 * radii).clip(0).astype(int) for sign in (-1, 1))
        box = tuple(map(slice, *ends))
        part, low = pixels[:, *box], floors(pixels)
        if min(part.shape[1:]) < 2:
            return item
        offsets = np.ix_(
            *(np.arange(n)[s] - at for n, s, at in zip(pixels.shape[1:], box, place, strict=True))
        )
        radius = _radius(offsets, radii) + 0.14 * smooth_field(part.shape[1:], 7, rng)
        fluid = (levels(pixels)[0] - low) * _drawn(FLUID, item, rng) * _grain(radius.shape, rng)
        scar = _soft(radius < rng.uniform(1, 1.2)) * (targets[:, *box].max(axis=0) == 0)
        part += (part - low) * scar * (_drawn(GLIOSIS, item, rng) - 1) * rng.random()
        part += _soft(radius < 1) * (part > low) * (low + fluid - part)
        targets[:, *box] *= radius >= 1
        return item.with_pixels(pixels, targets)


class RandomExtractionError(Transform[Sample]):
    """Some of the brain's edge is lost, and some fluid, dura and marrow is left on."""

    def apply(self, item: Sample, rng: Generator) -> Sample:
        pixels = item.volume.pixels
        low = floors(pixels)
        inside = pixels[0] > low[0]
        coarse = ndimage.gaussian_filter(inside[::2, ::2, ::2].astype(np.float32), 1)
        coarse -= (rng.uniform(0.1, 0.5) + 0.15 * smooth_field(coarse.shape, 8, rng)).clip(
            0.03, 0.8
        )
        kept = resize(torch.from_numpy(coarse)[None, None], inside.shape)[0, 0].numpy() > 0
        usual = (levels(pixels)[0] - low) * np.exp(
            rng.uniform(-1.5, 0, low.shape), dtype=np.float32
        )
        rim = low + usual * np.exp(0.5 * smooth_field(inside.shape, 24, rng))
        return item.with_pixels(np.where(kept, np.where(inside, pixels, rim), low))


def _brain_points(pixels: np.ndarray) -> np.ndarray:
    """(n, 3), the indices of a sample of the brain's voxels."""
    coarse = pixels[0, ::3, ::3, ::3]
    return 3 * np.argwhere(coarse >= min(coarse.min() + 1e-6, coarse.max()))


def _radius(offsets: tuple[np.ndarray, ...], radii: np.ndarray) -> np.ndarray:
    """The distance from the centre of an ellipsoid, which is 1 on its surface."""
    return np.sqrt(sum((axis / r) ** 2 for axis, r in zip(offsets, radii.tolist(), strict=True)))


def _soft(mask: np.ndarray) -> np.ndarray:
    return blurred(mask.astype(np.float32), np.full(3, 0.6))


def _grain(shape: tuple[int, ...], rng: Generator) -> np.ndarray:
    """Gains near 1, which keep painted fluid from being perfectly even."""
    return 1 + rng.uniform(0.02, 0.08) * rng.standard_normal(shape, np.float32)


def _drawn(ranges: dict[str, tuple[float, float]], sample: Sample, rng: Generator) -> np.ndarray:
    """A value from the range of each channel's sequence, shaped to broadcast."""
    values = [rng.uniform(*ranges[name]) for name in sample.case.channels]
    return np.array(values, np.float32)[:, None, None, None]
