"""Cases brought to the model's scale, once, and kept in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from segmentation.manifest import Segment
from segmentation.model import Frame, Model
from segmentation.scan import ScanFrame
from segmentation.view import View
from training.augment.artefacts import add_artefacts
from training.augment.photograph import vary_photograph
from training.augment.volume import vary_volume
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
        spots: For each segment that is present, (n, dimensions) places within it.
    """

    frame: Frame
    targets: np.ndarray
    spots: tuple[np.ndarray, ...]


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
        places = (np.argwhere(target > target.max() // 2) for target in targets)
        spots = tuple(found[:: 1 + len(found) // SPOTS].copy() for found in places if len(found))
        samples.append(Sample(frame, targets, spots))
    return samples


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
