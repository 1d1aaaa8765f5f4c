"""Which label values of a data set are the segments of a model that exists already."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from dicom_node.reader.segmentations import spelling
from segmentation.manifest import Manifest, Segment
from training.data.dataset import Dataset
from training.errors import TrainingError
from training.progress import console, tracked

Values = dict[str, Sequence[int]]


def labelled_as(
    dataset: Dataset, segments: Sequence[Segment], model: Manifest, stated: Collection[str] = ()
) -> Dataset:
    """The cases that say something of these segments, each with its own values for them.

    Args:
        stated: The labels of the segments whose values a recipe gives for this data set.
    """
    values: Values = {each["label"]: each["values"] for each in dataset.segments}
    if any(case.values is None for case in dataset.cases):
        values = _matched(dataset, segments, model, stated, values)
    cases = (replace(c, values=values) if c.values is None else c for c in dataset.cases)
    if not (kept := tuple(case for case in cases if any(case.scored(segments)))):
        raise TrainingError(f"no case in {dataset.name} shows and labels a segment of the model")
    return replace(dataset, cases=kept)


def _matched(
    dataset: Dataset,
    segments: Sequence[Segment],
    model: Manifest,
    stated: Collection[str],
    named: Values,
) -> Values:
    """The values of the segments, besides those of the labels that the data set has ``named``."""
    own: Values = {segment.label: segment.values for segment in segments}
    by_spelling = {spelling(label): values for label, values in named.items()}
    found = {label: by_spelling[spelling(label)] for label in own if spelling(label) in by_spelling}
    if all(label in stated for label in own):
        found = own
    elif not named:
        found = _by_the_files(dataset, own)
    elif _was_trained_on(model, dataset) or _is_numbered_alike(own, named, found):
        found = own | {label: values for label, values in found.items() if not own[label]}
    found |= {label: own[label] for label in own if label in stated}
    if not found:
        raise TrainingError(
            f"nothing shows which label values of {dataset.name} are {', '.join(own)}: give them "
            f"in a recipe, as sets.{dataset.name}.labels"
        )
    if unknown := [label for label in own if label not in found]:
        console.print(
            f"{dataset.name} has no label named {' or '.join(unknown)}, so that is unknown there; "
            f"a recipe's sets.{dataset.name}.labels can give the values"
        )
    return named | found


def _was_trained_on(model: Manifest, dataset: Dataset) -> bool:
    """A fine-tuned model has its parent's values, whatever its own data had."""
    return not model.parent and any(s.startswith(f"{dataset.name}: ") for s in model.training_data)


def _is_numbered_alike(own: Values, named: Values, found: Values) -> bool:
    """Whether both have the same values, and the names that they share agree."""
    if len(own) == len(named) == 1 and not _every(own):
        return True
    agree = all(set(values) <= set(own[label]) for label, values in found.items())
    return _every(own) == _every(named) and agree and (bool(found) or len(own) == 1)


def _by_the_files(dataset: Dataset, own: Values) -> Values:
    """Match labels that have no names by the values in their files.

    A binary mask can only be the one segment of a model that has no others.
    """
    if not _every(own):
        return own
    labels = (case.read().labels for case in tracked(dataset.cases, "Reading labels"))
    present = {value for each in labels for value in np.unique(each).tolist()} - {0}
    if len(present) == 1:
        return dict.fromkeys(own, ()) if len(own) == 1 else {}
    return own if present <= _every(own) else {}


def _every(values: Values) -> set[int]:
    return {value for each in values.values() for value in each}
