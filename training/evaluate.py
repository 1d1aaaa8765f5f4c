"""Score a model as it is served, at the labels' own resolution."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np

from segmentation.manifest import Manifest, Runtime, Segment
from segmentation.segmenter import Segmenter
from segmentation.volume import Volume
from training.data.cases import Case
from training.data.dataset import Dataset
from training.errors import TrainingError
from training.metrics import dice, hd95
from training.pictures import overlay, plot_sheet
from training.progress import console, tracked

SHEET_CASES = 24


@dataclass(frozen=True)
class Result:
    """One case's figures by segment label, and a small picture.

    A 2D image has no HD95, and a segment that the image can't show has no figures.
    """

    case: str
    dice: dict[str, float]
    hd95: dict[str, float]
    doubt: str | None
    picture: np.ndarray

    @property
    def mean(self) -> float:
        return float(np.mean(list(self.dice.values())))


def suited(dataset: Dataset, manifest: Manifest) -> Dataset:
    """The data set with the model's channels in the model's order, where it has them by name."""
    if len(manifest.inputs) > 1:
        return dataset.with_inputs(manifest.inputs) if dataset.channels else dataset
    runtime = manifest.runtime
    names = runtime.channel_names if isinstance(runtime, Runtime) else manifest.inputs
    if names == dataset.unstacked().channels:
        return dataset.unstacked()
    wanted, present = ({name.lower() for name in each} for each in (names, dataset.channels))
    return dataset.with_channels(names) if wanted <= present else dataset


def without_released(dataset: Dataset) -> list[Case]:
    """The cases to score. A released result is a model's own output, which would flatter it."""
    cases = [case for case in dataset.cases if not case.is_approved]
    if not cases:
        raise TrainingError(f"{dataset.name} has only released results, and no correction to score")
    if released := len(dataset.cases) - len(cases):
        console.print(f"Left out, as they are a model's own released results: {released} cases")
    return cases


def evaluate(model: Segmenter, cases: Sequence[Case], segments: Sequence[Segment]) -> list[Result]:
    """``segments`` are the model's, with the values that mark them in these cases."""
    return [_result(model, case, segments) for case in tracked(cases, "Evaluating")]


def familiarity(results: Sequence[Result], trained_on: Sequence[str]) -> str | None:
    """A warning, with the honest mean, if some cases have the names of the model's own."""
    unseen = [result for result in results if result.case not in trained_on]
    if not (seen := len(results) - len(unseen)):
        return None
    note = f"{seen} of these {len(results)} cases have the names of ones it was trained on"
    if not unseen:
        return note
    means = ", ".join(f"{label} {score:.1f}" for label, score in mean_dice(unseen).items())
    return f"{note}. Mean Dice on the other {len(unseen)}: {means}"


def mean_dice(results: Sequence[Result]) -> dict[str, float]:
    return _means([result.dice for result in results])


def mean_hd95(results: Sequence[Result]) -> dict[str, float]:
    return _means([result.hd95 for result in results])


def table(results: Sequence[Result]) -> list[list[str]]:
    """A heading, a row per case, and the means."""

    means = mean_dice(results), mean_hd95(results)

    def row(name: str, *figures: dict[str, float]) -> list[str]:
        cells = (
            group.get(label) for group, every in zip(figures, means, strict=True) for label in every
        )
        return [name, *("" if cell is None else f"{cell:.1f}" for cell in cells)]

    heading = [f"Dice {name}" for name in means[0]] + [f"HD95 mm {name}" for name in means[1]]
    return [
        ["Case", *heading, "Held"],
        *([*row(r.case, r.dice, r.hd95), "yes" if r.doubt else ""] for r in results),
        [*row("Mean", *means), ""],
    ]


def write_report(results: Sequence[Result], folder: Path) -> None:
    """``scores.csv``, and ``overlays.png`` with the worst cases first."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "scores.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(table(results))
    worst = sorted(results, key=lambda result: result.mean)[:SHEET_CASES]
    plot_sheet({f"{r.case[-32:]}  {r.mean:.1f}": r.picture for r in worst}, folder / "overlays.png")


def _means(rows: Sequence[dict[str, float]]) -> dict[str, float]:
    """Return each label's mean over the rows in which it is defined."""
    labels = dict.fromkeys(label for row in rows for label in row)
    columns = {label: np.array([row.get(label, np.nan) for row in rows]) for label in labels}
    defined = {label: column[np.isfinite(column)] for label, column in columns.items()}
    return {label: float(c.mean()) if len(c) else float("nan") for label, c in defined.items()}


def _result(model: Segmenter, case: Case, segments: Sequence[Segment]) -> Result:
    labelled, is_study = case.read(), len(model.manifest.inputs) > 1
    try:
        if is_study and case.channels:
            series = dict(zip(case.channels, labelled.channels, strict=True))
            reference = case.channels[labelled.reference]
            image, prediction = series[reference], model.segment(series, reference=reference)
        else:
            image = labelled.image
            prediction = model.segment(image)
    except ValueError as error:
        raise TrainingError(f"case {case.name}: {error}") from error
    # The domain code has named a series that came without a name.
    shown = (replace(case, channels=tuple(prediction.inputs)) if is_study else case).scored(
        segments
    )
    masks, truths = prediction.masks[shown], case.masks(labelled, segments)[shown]
    pairs = {
        s.label: pair for s, *pair in zip(compress(segments, shown), masks, truths, strict=True)
    }
    distances = {}
    if isinstance(image, Volume):
        distances = {label: hd95(found, truth, image) for label, (found, truth) in pairs.items()}
    scores = {label: dice(found, truth) for label, (found, truth) in pairs.items()}
    picture = overlay(image, masks, truths)
    return Result(case.name, scores, distances, prediction.doubt, picture)
