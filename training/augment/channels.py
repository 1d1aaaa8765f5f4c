"""Transforms of a volume that work on its channels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from training.augment.compose import Compose, Transform
from training.augment.fields import floors, levels
from training.samples import Sample


@dataclass(frozen=True)
class EachChannel:
    """Applies transforms from ``training.augment.intensity`` to each channel in its own way."""

    transforms: Compose[np.ndarray]

    def __call__(self, sample: Sample, rng: Generator) -> Sample:
        window, changed = sample.volume.settings.intensity, []
        for channel in sample.volume.pixels:
            if isinstance(window, tuple):
                low, high = window
                channel = channel.clip(low, high)
            else:
                low, high = float(channel.min()), float(np.percentile(channel[::3, ::3, ::3], 99.9))
            span = (high - low) or 1
            changed.append(low + span * self.transforms((channel - low) / span, rng))
        return sample.with_pixels(np.stack(changed, dtype=np.float32))


class RandomLoneChannel(Transform[Sample]):
    """One channel stands in for them all."""

    def apply(self, item: Sample, rng: Generator) -> Sample:
        pixels = item.volume.pixels
        return item.with_pixels(pixels[[rng.integers(len(pixels))] * len(pixels)])


@dataclass(frozen=True)
class RandomBlend(Transform[Sample]):
    """Adds a little of another sequence of the same anatomy to each channel, or takes it away.

    Tissues and lesions then differ from each other in a new way, as under another protocol. A
    sample of one channel finds its other sequences among ``others``.
    """

    others: Sequence[Sample]

    def apply(self, item: Sample, rng: Generator) -> Sample:
        pixels = item.volume.pixels
        if len(pixels) > 1:
            beside = np.roll(pixels, rng.integers(1, len(pixels)), axis=0)
        elif siblings := [s.volume for s in self.others if _are_siblings(s, item)]:
            other = siblings[rng.integers(len(siblings))]
            beside = item.volume.boxed_grid.sample(other.boxed_grid.holding(other.pixels))
        else:
            return item
        (_, spread), (other_middle, other_spread) = levels(pixels), levels(beside)
        contrast = 3 * np.tanh((beside - other_middle) / (3 * other_spread))
        weights = rng.normal(0, 0.2, spread.shape).clip(-0.4, 0.4).astype(np.float32)
        low = floors(pixels)
        return item.with_pixels(
            np.maximum(pixels + weights * spread * contrast * (pixels > low), low)
        )


def _are_siblings(one: Sample, other: Sample) -> bool:
    return bool(one.case.study) and one.case.study == other.case.study and one.case != other.case
