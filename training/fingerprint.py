"""Read every case once, before anything is trained: to name what is broken, and to measure."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from segmentation.volume import Volume
from training.data.cases import Case, Labelled, planes
from training.data.dataset import Dataset
from training.errors import TrainingError, refuse
from training.progress import tracked


@dataclass(frozen=True)
class CaseFingerprint:
    """What a recipe is derived from, for one case.

    Attributes:
        extent: Along (z, y, x) in millimetres, or (rows, columns) in pixels.
        spacing: Likewise; 1 for a picture.
        amounts: By label value, the volume in mm³ or area in pixels.
        levels: Some of the first channel's values under the labels.
        overlap: Whether any pixel has two labels.
    """

    channels: int
    extent: np.ndarray
    spacing: np.ndarray
    amounts: dict[int, float]
    levels: np.ndarray
    overlap: bool


def take_fingerprint(dataset: Dataset, *, stacked: bool = True) -> list[CaseFingerprint]:
    """Measure each case; raises with all the cases that can't be used.

    Args:
        stacked: Whether a case's channels must form one image.
    """
    found, problems = {}, []
    for case in tracked(dataset.cases, "Checking"):
        try:
            found[case] = _measured(case.read(), stacked)
        except TrainingError as error:
            problems.append(str(error))
        except ValueError as error:
            problems.append(f"case {case.name}: {error}")
    refuse(problems)
    refuse(_odd_shapes(found) + _unknown_values(dataset, found))
    return list(found.values())


def _measured(labelled: Labelled, stacked: bool) -> CaseFingerprint:
    image = labelled.image if stacked else labelled.channels[labelled.reference]
    marked = labelled.labels != 0
    if isinstance(image, Volume):
        frame_step = (image.origins[-1] - image.origins[0]) / (len(image.origins) - 1)
        steps = np.abs([frame_step, image.row_step, image.column_step])[:, ::-1]
        extent, spacing = np.array(marked.shape[1:]) @ steps, np.linalg.norm(steps, axis=1)
        spacing = spacing[(steps / spacing[:, None]).argmax(axis=0)]
    else:
        extent, spacing = np.array(image.shape[:2]), np.ones(2)
    values, counts = np.unique(labelled.labels[marked], return_counts=True)
    amounts = dict(zip(values.tolist(), (counts * spacing.prod()).tolist(), strict=True))
    levels = planes(image)[0][marked.any(axis=0)]
    overlap = bool(len(levels) < counts.sum())
    some = levels[:: 1 + len(levels) // 2000].copy()
    return CaseFingerprint(len(labelled.channels), extent, spacing, amounts, some, overlap)


def _odd_shapes(found: dict[Case, CaseFingerprint]) -> list[str]:
    def kind(dimensions: int, channels: int) -> str:
        grey_or_colour = dimensions == 2 and channels in (1, 3)
        return "a 2D picture" if grey_or_colour else f"{dimensions}D with {channels} channel(s)"

    shapes = Counter((len(own.extent), own.channels) for own in found.values())
    dimensions, channels = shapes.most_common(1)[0][0]
    return [
        f"case {case.name} is {its}, not {usual}"
        for case, own in found.items()
        if (its := kind(len(own.extent), own.channels))
        != (usual := kind(dimensions, len(case.channels) or channels))
    ]


def _unknown_values(dataset: Dataset, found: dict[Case, CaseFingerprint]) -> list[str]:
    problems = []
    for case, own in found.items():
        named = case.values.values() if case.values else (s["values"] for s in dataset.segments)
        known = sorted({value for values in named for value in values})
        if known and (unknown := own.amounts.keys() - known):
            problems.append(
                f"case {case.name} has the label value {min(unknown)}; {dataset.name} names {known}"
            )
    return problems
