"""What every layout is read into, and how several data sets become one."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from segmentation.manifest import Segment
from segmentation.segmenter import Segmenter
from training.data.cases import Case
from training.errors import TrainingError, refuse
from training.progress import console
from training.recipe import SEQUENCES, Settings

SPELLINGS = {
    "t1": r"t1[wn]?",
    "t1ce": r"t1w?(ce?|gd|gad|post|km)|cet1w?",
    "t2": r"t2w?",
    "flair": r"t2f|(t2w?)?flair",
}


@dataclass(frozen=True)
class Target:
    """A model that data are read for, which can name the series that their headers don't."""

    segments: tuple[Segment, ...]
    inputs: tuple[str, ...]
    segmenter: Segmenter


@dataclass(frozen=True)
class Dataset:
    """Cases, and what their layout says about them; each of those is empty where it says nothing.

    Attributes:
        channels: The names of the channels that any of its cases has.
        segments: Each as in a recipe, with at least ``label`` and ``values``.
        modalities: DICOM Modality values.
        defers: Whether a recipe describes its labels, so that it takes other sets' segments.
        has_patient_ids: Whether its patients are named as they are in other sets.
    """

    name: str
    cases: tuple[Case, ...]
    channels: tuple[str, ...] = ()
    segments: list[Settings] = field(default_factory=list)
    modalities: tuple[str, ...] = ()
    defers: bool = False
    has_patient_ids: bool = False

    def with_channels(self, names: Sequence[str]) -> "Dataset":
        """The cases that have any of these channels, with only those, in this order."""
        known = [name.lower() for name in self.channels]
        if unknown := [name for name in names if known and name.lower() not in known]:
            raise TrainingError(
                f"{self.name} has no channel '{unknown[0]}', only: {', '.join(self.channels)}"
            )
        return self._keeping(names) if known and names else self

    def with_inputs(self, inputs: Sequence[str]) -> "Dataset":
        """The cases that have any of a model's inputs, which the data set may spell otherwise."""
        if unused := [name for name in self.channels if input_name(name) not in inputs]:
            console.print(f"Left out, as the model has no such input: {', '.join(unused)}")
        cases = (replace(c, channels=tuple(map(input_name, c.channels))) for c in self.cases)
        return replace(self, cases=tuple(cases))._keeping(inputs)

    def unstacked(self) -> "Dataset":
        """Each channel of each case as a case of its own, for a model that takes any one."""
        if len(self.channels) < 2:
            return self
        cases = tuple(
            replace(case, name=f"{case.name}/{channel}", study=case.name)
            for channel in self.channels
            for case in self.with_channels([channel]).cases
        )
        return replace(self, cases=cases, channels=(" or ".join(self.channels),))

    def marking(self, segments: Sequence[Segment]) -> list[Segment]:
        """A model's segments, with the values that this data set gives to those it names too."""
        own = {segment["label"].lower(): tuple(segment["values"]) for segment in self.segments}
        return [
            segment.model_copy(update={"values": own.get(segment.label.lower(), segment.values)})
            for segment in segments
        ]

    def _keeping(self, names: Sequence[str]) -> "Dataset":
        cases = (case.with_channels([name.lower() for name in names]) for case in self.cases)
        if not (kept := tuple(case for case in cases if case.channels)):
            raise TrainingError(f"{self.name} has no channel named {' or '.join(names)}")
        return replace(self, cases=kept, channels=tuple(names))


def input_name(channel: str) -> str:
    """The usual name of an MR sequence, however it is spelt; any other name in lower case."""
    letters = re.sub(r"[\W_]", "", channel.lower())
    spelt = (name for name, pattern in SPELLINGS.items() if re.fullmatch(pattern, letters))
    return next(spelt, channel.lower())


def selected(
    datasets: Sequence[Dataset], settings: Settings, each_channel: bool
) -> tuple[Dataset, Settings]:
    """One data set of the channels that the settings choose, and the settings for it.

    Unless the settings say otherwise, several MR sequences become a model's separate inputs.
    """
    if unused := dict(settings.get("sets", {})).keys() - {each.name for each in datasets}:
        console.print(f"The recipe describes sets that were not given: {', '.join(sorted(unused))}")
    dataset = _joined(datasets).with_channels(settings.get("channels", ()))
    if each_channel and dataset.channels:
        if settings.get("inputs"):
            raise TrainingError("--each-channel is not for a model of several inputs")
        dataset = dataset.unstacked()
        return dataset, settings | {"channels": dataset.channels}
    if inputs := list(map(input_name, settings.get("inputs", _usual_inputs(dataset, settings)))):
        return dataset.with_inputs(inputs), settings | {"inputs": inputs, "channels": inputs}
    refuse(
        [
            f"case {case.name} has no {name} file"
            for case in dataset.cases
            for name in dataset.channels
            if name.lower() not in case.channels
        ]
    )
    return dataset.with_channels(dataset.channels), settings


def _usual_inputs(dataset: Dataset, settings: Settings) -> list[str]:
    """The channels if they are several known sequences, unless a thumbnail prior is asked for."""
    names = list(map(input_name, dataset.channels))
    known = [name for name in SEQUENCES if name in names]
    prior = dict(settings.get("architecture", {})).get("prior") or {}
    return known if len(known) == len(names) > 1 and "side" not in prior else []


def held_out(
    cases: Sequence[Case], share: float, seed: int, fold: int = 0, *, seen: Collection[str] = ()
) -> list[bool]:
    """For each case, whether its patient is kept for validation. Folds don't overlap.

    A model would score too well on its own approved results, and on the cases that it has
    ``seen`` in training. The first are never a reason to choose a patient, and the
    second only if there is no other.
    """
    everyone = {case.patient for case in cases}
    corrected = {case.patient for case in cases if not case.is_approved}
    unseen = corrected - {case.patient for case in cases if case.name in seen}
    patients = sorted(unseen or corrected)
    count = min(max(share * len(corrected), share > 0), len(patients), len(everyone) - 1)
    order = np.random.default_rng(seed).permutation(patients)
    chosen = set(order[round(fold * count) : round((fold + 1) * count)])
    if fold and not chosen:
        raise TrainingError(f"there is no fold {fold} when a share of {share:g} is held out")
    return [case.patient in chosen for case in cases]


def _joined(datasets: Sequence[Dataset]) -> Dataset:
    """Several data sets as one, each case's name led by its set's."""
    if len(datasets) == 1:
        return datasets[0]
    first = min(datasets, key=lambda dataset: dataset.defers)
    for other in datasets:
        same_labels = other.defers or other.segments == first.segments
        if bool(other.channels) != bool(first.channels) or not same_labels:
            raise TrainingError(f"{first.name} and {other.name} differ in channels or labels")
    cases = tuple(
        replace(
            case,
            name=f"{dataset.name}/{case.name}",
            patient=case.patient if dataset.has_patient_ids else f"{dataset.name}/{case.patient}",
        )
        for dataset in datasets
        for case in dataset.cases
    )
    channels = tuple({name.lower(): name for each in datasets for name in each.channels}.values())
    modalities = tuple(sorted({name for dataset in datasets for name in dataset.modalities}))
    name = "+".join(dataset.name for dataset in datasets)
    return replace(first, name=name, cases=cases, channels=channels, modalities=modalities)
