"""What every layout is read into: cases that load themselves when asked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from segmentation.manifest import Segment
from segmentation.model import Image
from segmentation.volume import Volume
from training.errors import TrainingError
from training.recipe import Settings

WITHOUT_CONTRAST = {"t1", "t1w", "t2", "t2w", "flair"}


@dataclass(frozen=True)
class Labelled:
    """An image and its labels: integers, (layers, *the image's space).

    A label map is one layer. Segments that overlap each have their own.
    """

    image: Image
    labels: np.ndarray

    def masks(self, segments: Sequence[Segment]) -> np.ndarray:
        """bool (segments, *space)."""
        return np.stack([self._mask(segment.values) for segment in segments])

    def _mask(self, values: tuple[int, ...]) -> np.ndarray:
        marked = [self.labels == value for value in values] or [self.labels != 0]
        return np.any(marked, axis=(0, 1))


@dataclass(frozen=True)
class Case:
    """One image. Cases of one ``patient`` are never split between training and validation.

    Attributes:
        channels: The names of those it was cut down to, if it was.
        stack: The name of the case that it is one channel of, if that was unstacked.
    """

    name: str
    patient: str
    read: Callable[[], Labelled]
    channels: tuple[str, ...] = ()
    stack: str | None = None

    def shows(self, segment: Segment) -> bool:
        """False for a segment that needs contrast, in sequences that have none."""
        plain = self.channels and WITHOUT_CONTRAST.issuperset(self.channels)
        return not (segment.needs_contrast and plain)


@dataclass(frozen=True)
class Dataset:
    """Cases, and what their layout says about them; each of those is empty where it says nothing.

    Attributes:
        segments: Each as in a recipe, with at least ``label`` and ``values``.
        modalities: DICOM Modality values.
    """

    name: str
    cases: tuple[Case, ...]
    channels: tuple[str, ...] = ()
    segments: list[Settings] = field(default_factory=list)
    modalities: tuple[str, ...] = ()

    def with_channels(self, names: Sequence[str]) -> "Dataset":
        """The same cases with only these channels, in this order."""
        known = [name.lower() for name in self.channels]
        if not known or not names or [name.lower() for name in names] == known:
            return self
        if unknown := [name for name in names if name.lower() not in known]:
            raise TrainingError(
                f"{self.name} has no channel '{unknown[0]}', only: {', '.join(self.channels)}"
            )
        indices = [known.index(name.lower()) for name in names]
        chosen = tuple(known[index] for index in indices)
        cases = tuple(replace(_with_channels(c, indices), channels=chosen) for c in self.cases)
        return replace(self, cases=cases, channels=tuple(names))

    def unstacked(self) -> "Dataset":
        """Each channel of each case as a case of its own, for a model that takes any one."""
        if len(self.channels) < 2:
            return self
        cases = tuple(
            replace(case, name=f"{case.name}/{channel}", stack=case.name)
            for channel in self.channels
            for case in self.with_channels([channel]).cases
        )
        return replace(self, cases=cases, channels=(" or ".join(self.channels),))

    def outlined(self) -> "Dataset":
        """Labelled with all that each volume shows, which for stripped ones is the organ."""
        cases = tuple(replace(case, read=partial(_outlined, case)) for case in self.cases)
        return replace(self, cases=cases, segments=[])

    def marking(self, segments: Sequence[Segment]) -> list[Segment]:
        """A model's segments, with the values that this data set gives to those it names too."""
        own = {segment["label"].lower(): tuple(segment["values"]) for segment in self.segments}
        return [
            segment.model_copy(update={"values": own.get(segment.label.lower(), segment.values)})
            for segment in segments
        ]


def selected(
    datasets: Sequence[Dataset], settings: Settings, each_channel: bool
) -> tuple[Dataset, Settings]:
    """One data set of the channels that the settings choose, and the settings for it."""
    if settings.get("outline"):
        datasets = [each.outlined() for each in datasets]
    dataset = _joined([each.with_channels(settings.get("channels", ())) for each in datasets])
    if not (each_channel and dataset.channels):
        return dataset, settings
    dataset = dataset.unstacked()
    return dataset, settings | {"channels": dataset.channels}


def _joined(datasets: Sequence[Dataset]) -> Dataset:
    """Several data sets as one, each case's name led by its set's."""
    first, *others = datasets
    if not others:
        return first
    for other in others:
        if (other.channels, other.segments) != (first.channels, first.segments):
            raise TrainingError(f"{first.name} and {other.name} differ in channels or labels")
    cases = tuple(
        replace(case, name=f"{dataset.name}/{case.name}", patient=f"{dataset.name}/{case.patient}")
        for dataset in datasets
        for case in dataset.cases
    )
    modalities = tuple(sorted({name for dataset in datasets for name in dataset.modalities}))
    name = "+".join(dataset.name for dataset in datasets)
    return replace(first, name=name, cases=cases, modalities=modalities)


def held_out(cases: Sequence[Case], share: float, seed: int) -> list[bool]:
    """For each case, whether its patient is among the share kept for validation."""
    patients = sorted({case.patient for case in cases})
    count = min(max(round(share * len(patients)), share > 0), len(patients) - 1)
    chosen = set(np.random.default_rng(seed).permutation(patients)[:count])
    return [case.patient in chosen for case in cases]


def _outlined(case: Case) -> Labelled:
    image = case.read().image
    if not isinstance(image, Volume):
        raise TrainingError(f"outline is for volumes, and case {case.name} is a 2D image")
    shown = (image.voxels > image.voxels.min()).any(axis=0, keepdims=True)
    if shown.mean() > 0.9:
        raise TrainingError(f"outline is for stripped volumes, and case {case.name} is not one")
    return Labelled(image, shown.view(np.uint8))


def _with_channels(case: Case, indices: list[int]) -> Case:
    def read() -> Labelled:
        whole = case.read()
        if isinstance(whole.image, Volume):
            return replace(whole, image=replace(whole.image, voxels=whole.image.voxels[indices]))
        return replace(whole, image=whole.image[..., indices])

    return replace(case, read=read)
