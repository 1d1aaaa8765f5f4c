"""Dice through DICOM: classic MR files are planned and segmented, and their SEG is read back."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.brain.sets import SETS, open_sets
from kit import brains
from kit.imaging import Bench, scanner_files
from kit.needs import shared_data
from segmentation.bundle import Bundle
from segmentation.volume import Volume
from training.metrics import dice

POOR = 30


@dataclass(frozen=True)
class Trial:
    """A study for one row of the table. ``truth`` lies on its first series, if there is a tumour.

    Attributes:
        scored: Which of WT, TC and ET are labelled.
        described: Whether the headers name the sequences.
    """

    row: str
    name: str
    volumes: dict[str, Volume]
    truth: np.ndarray | None = None
    scored: Sequence[bool] = (True, True, True)
    described: bool = True


@dataclass(frozen=True)
class Score:
    dice: list[float]
    held: bool
    found: bool


def accuracy(bundle: Bundle, folder: Path, part: str) -> Iterator[str]:
    rows: dict[str, list[Score]] = defaultdict(list)
    bench = Bench(folder)
    for trial in _trials(bundle, part):
        score, hold = _scored(trial, bundle, bench)
        rows[trial.row].append(score)
        yield f"{trial.row}: {trial.name}: {np.round(score.dice, 1)}, found: {score.found}; {hold}"
    yield f"| Input | Cases | Dice | Held | Passed with Dice under {POOR} | Passed with a finding |"
    for row, scores in rows.items():
        means = " / ".join(f"{mean:.1f}" for mean in np.mean([s.dice for s in scores], axis=0))
        passed = [score for score in scores if not score.held]
        poor = sum(score.dice[0] < POOR for score in passed if score.dice)
        counts = len(scores) - len(passed), poor, sum(score.found for score in passed)
        yield f"| {row} | {len(scores)} | {means} | {' | '.join(map(str, counts))} |"


def _trials(bundle: Bundle, part: str) -> Iterator[Trial]:
    rng, segments = np.random.default_rng(0), bundle.manifest.segments
    for case in open_sets(SETS, part)[0].cases:
        (folder, name), labelled = case.name.split("/"), case.read()
        volumes = dict(zip(case.channels, labelled.channels, strict=True))
        truth, scored = case.masks(labelled, segments), list(map(case.is_labelled, segments))
        if folder == "brats":
            yield Trial("BraTS, four series", name, volumes, truth)
            yield Trial("BraTS, with no descriptions", name, volumes, truth, described=False)
            thick = brains.resliced(volumes["t1ce"].holding(truth), 0, 5).voxels > 0.5
            yield Trial("BraTS, thick and moved", name, brains.as_thick_slices(volumes, rng), thick)
            for sequence, volume in volumes.items():
                yield Trial(f"BraTS, {sequence} alone", name, {sequence: volume}, truth)
        elif folder == "heads-no-tumour":
            yield Trial("No tumour, the study", name, volumes)
            if "flair" in volumes:
                yield Trial("No tumour, flair alone", name, {"flair": volumes["flair"]})
        else:
            yield Trial(f"{folder}, the study", name, volumes, truth, scored)
            if "flair" in volumes:
                yield Trial(
                    f"{folder}, flair alone", name, {"flair": volumes["flair"]}, truth, scored
                )
    for name, volumes, truth in brains.brats_cases(shared_data("brats/test-1mm")):
        yield Trial("BraTS at 1 mm, t1ce and flair", name, volumes, truth)
    for name in brains.VOLUNTEERS:
        yield Trial("No tumour, the study", name, {"t1": brains.scanned(scanner_files(name))})


def _scored(trial: Trial, bundle: Bundle, bench: Bench) -> tuple[Score, str | None]:
    """The SEG is read back onto the series that it refers to. A segment that it lacks is empty."""
    study = [
        brains.as_series(volume, sequence if trial.described else None)
        for sequence, volume in trial.volumes.items()
    ]
    job = bench.run([image for series in study for image in series], bundle)
    seg = job.read()
    uid = seg.ReferencedSeriesSequence[0].SeriesInstanceUID
    masks = brains.masks_on(next(s for s in study if s[0].SeriesInstanceUID == uid), seg)
    scores = []
    if trial.truth is not None:
        wanted = 3 if "t1ce" in trial.volumes else 1
        found = [*masks, *np.zeros_like(trial.truth)][:wanted]
        scores = [
            dice(f, t) for f, t, s in zip(found, trial.truth, trial.scored, strict=False) if s
        ]
    for written in bench.folder.iterdir():
        shutil.rmtree(written)
    return Score(scores, job.outcome.hold is not None, bool(masks.any())), job.outcome.hold
