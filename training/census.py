"""Read every case once, before anything is trained: to name what is broken, and to measure."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from segmentation.volume import Volume
from training.data.dataset import Dataset, Labelled
from training.errors import TrainingError, refuse
from training.progress import tracked


@dataclass(frozen=True)
class Facts:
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


def take_census(dataset: Dataset) -> list[Facts]:
    """Facts for each case; raises with all the cases that can't be used."""
    found, problems = {}, []
    for case in tracked(dataset.cases, "Checking"):
        try:
            found[case.name] = _facts(case.read())
        except TrainingError as error:
            problems.append(str(error))
    refuse(problems)
    refuse(_odd_shapes(dataset, found) + _unknown_values(dataset, found))
    return list(found.values())


def _facts(case: Labelled) -> Facts:
    image, marked = case.image, case.labels != 0
    if isinstance(image, Volume):
        frame_step = (image.origins[-1] - image.origins[0]) / (len(image.origins) - 1)
        steps = np.abs([frame_step, image.row_step, image.column_step])[:, ::-1]
        extent, spacing = np.array(marked.shape[1:]) @ steps, np.linalg.norm(steps, axis=1)
        spacing = spacing[(steps / spacing[:, None]).argmax(axis=0)]
        planes = image.voxels
    else:
        extent, spacing, planes = np.array(image.shape[:2]), np.ones(2), np.moveaxis(image, -1, 0)
    values, counts = np.unique(case.labels[marked], return_counts=True)
    amounts = dict(zip(values.tolist(), (counts * spacing.prod()).tolist(), strict=True))
    levels = planes[0][marked.any(axis=0)]
    overlap = bool(len(levels) < counts.sum())
    return Facts(
        len(planes), extent, spacing, amounts, levels[:: 1 + len(levels) // 2000].copy(), overlap
    )


def _odd_shapes(dataset: Dataset, found: dict[str, Facts]) -> list[str]:
    def kind(dimensions: int, channels: int) -> str:
        grey_or_colour = dimensions == 2 and channels in (1, 3)
        return "a 2D picture" if grey_or_colour else f"{dimensions}D with {channels} channel(s)"

    kinds = {name: kind(len(facts.extent), facts.channels) for name, facts in found.items()}
    usual = Counter(kinds.values()).most_common(1)[0][0]
    if dataset.channels:
        usual = kind(len(next(iter(found.values())).extent), len(dataset.channels))
    return [f"case {name} is {own}, not {usual}" for name, own in kinds.items() if own != usual]


def _unknown_values(dataset: Dataset, found: dict[str, Facts]) -> list[str]:
    known = {value for segment in dataset.segments for value in segment["values"]}
    return [
        f"case {name} has the label value {min(unknown)}; {dataset.name} names {sorted(known)}"
        for name, facts in found.items()
        if known and (unknown := facts.amounts.keys() - known)
    ]
