"""Cases brought to the model's scale, once, and kept in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import cast

import numpy as np
from numpy.random import Generator

from segmentation.manifest import Segment
from segmentation.model import Frame, Model
from segmentation.scan import ScanFrame
from segmentation.view import View
from training.augment.artefacts import add_artefacts
from training.augment.head import in_a_head
from training.augment.lesions import grafted, healed, recontrasted, tinted
from training.augment.photograph import vary_photograph
from training.augment.volume import blended, ragged, vary_volume
from training.data.dataset import Case
from training.errors import TrainingError
from training.progress import tracked
from training.recipe import Augmentation

SPOTS = 5000


@dataclass(frozen=True)
class Sample:
    """A framed image and its labels.

    Attributes:
        targets: uint8 (segments, *space), the share of each pixel covered, 0 to 255.
        shown: For each segment, whether this image can show it; if not it is left out of the loss.
        channels: Its case's.
        stack: Its case's.
    """

    frame: Frame
    targets: np.ndarray
    shown: tuple[bool, ...]
    channels: tuple[str, ...] = ()
    stack: str | None = None

    @cached_property
    def spots(self) -> list[np.ndarray]:
        """For each segment that is present and shown, (n, dimensions) places within it."""
        targets = compress(self.targets, self.shown)
        places = (np.flatnonzero(target > target.max() // 2) for target in targets)
        some = (found[:: 1 + len(found) // SPOTS] for found in places if len(found))
        return [np.column_stack(np.unravel_index(found, self.targets.shape[1:])) for found in some]


def prepare(cases: Sequence[Case], model: Model, segments: Sequence[Segment]) -> list[Sample]:
    """Frame each case with the very code that serves the model."""
    samples = []
    for case in tracked(cases, "Preparing"):
        labelled = case.read()
        try:
            frame = model.frame(labelled.image)
        except ValueError as error:
            raise TrainingError(f"case {case.name}: {error}") from error
        targets = frame.carry(labelled.masks(segments))
        shown = tuple(map(case.shows, segments))
        samples.append(Sample(frame, targets, shown, case.channels, case.stack))
    return samples


def as_another_patient(
    sample: Sample, others: Sequence[Sample], augmentation: Augmentation, rng: Generator
) -> Sample:
    """A volume with changes to its anatomy, and to its labels where they follow."""
    frame, targets = sample.frame, sample.targets
    if not isinstance(frame, ScanFrame):
        return sample
    if augmentation.blended and rng.random() < augmentation.blended and sample.stack:
        siblings = [s for s in others if s.stack == sample.stack and s.channels != sample.channels]
        if siblings:
            frame = blended(
                frame, cast(ScanFrame, siblings[rng.integers(len(siblings))].frame), rng
            )
    if healthy := rng.random() < augmentation.healed:
        frame, targets = healed(frame, targets)
    if not healthy and rng.random() < augmentation.grafted:
        alike = [other for other in others if other.channels == sample.channels]
        donor = alike[rng.integers(len(alike))]
        if rng.random() < 0.5:
            frame, targets = healed(frame, targets)
        frame, targets = grafted(frame, targets, (cast(ScanFrame, donor.frame), donor.targets), rng)
    if rng.random() < augmentation.faded:
        frame = recontrasted(frame, targets, rng.uniform(0.5, 1.3))
    if augmentation.reversed and rng.random() < augmentation.reversed:
        frame = recontrasted(frame, targets, rng.uniform(-0.5, -0.05))
    if augmentation.tinted and rng.random() < augmentation.tinted:
        frame = tinted(frame, targets, rng)
    if rng.random() < augmentation.ragged:
        frame = ragged(frame, rng)
    if rng.random() < augmentation.heads:
        brainless = rng.random() < augmentation.brainless
        frame, targets = in_a_head(frame, targets, rng, brainless=brainless)
    return sample if frame is sample.frame else replace(sample, frame=frame, targets=targets)


def disguised(
    sample: Sample, others: Sequence[Sample], augmentation: Augmentation, rng: Generator
) -> tuple[Sample, View]:
    """The sample as another patient, and that patient as another scanner would show it."""
    other = as_another_patient(sample, others, augmentation, rng)
    return other, varied(other.frame, augmentation, rng, other.targets)


def varied(
    frame: Frame, augmentation: Augmentation, rng: Generator, targets: np.ndarray | None = None
) -> View:
    """The whole image in another guise, normalised as it would be if it had arrived so."""
    if isinstance(frame, ScanFrame):
        pixels = vary_volume(frame.pixels, frame.settings, augmentation, rng)
        return replace(frame, pixels=pixels).view()
    pixels = frame.pixels
    if targets is not None and rng.random() < augmentation.artefacts:
        pixels = add_artefacts(pixels, targets[0], rng)
    return replace(frame, pixels=vary_photograph(pixels, augmentation.appearance, rng)).view()
