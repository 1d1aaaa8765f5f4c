"""Dice through DICOM: classic MR files are planned and segmented, and their SEG is read back."""

import shutil
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from segmentation.bundle import Bundle
from segmentation.model import Model
from segmentation.volume import Volume
from tests import brains
from tests.imaging import Bench, scanner_files, seg_masks
from tests.needs import shared_data
from training.metrics import dice

PLANES = ("axial", "coronal", "sagittal")
THICK_MM = 5

Trial = tuple[str, str, Volume, np.ndarray]
"""The table's row, the sequence, the series and its true masks."""


def accuracy(bundle: Bundle, folder: Path) -> Iterator[str]:
    yield from _table(_stripped(), bundle, Bench(folder))


def heads(bundle: Bundle, folder: Path) -> Iterator[str]:
    bench = Bench(folder)
    for name in brains.VOLUNTEERS:
        job = bench.run(scanner_files(name), bundle)
        found = [f"{each.value:g} {each.unit}" for each in job.outcome.measurements]
        voxels = seg_masks(job.read()).sum()
        yield f"{name}: {voxels} voxels, {', '.join(found)}; held: {job.outcome.hold}"
    yield from _table(_in_heads(bundle, bench), bundle, bench)


def _stripped() -> Iterator[Trial]:
    for _, volumes, truth in brains.brats_cases(shared_data("brats/test")):
        for sequence, volume in volumes.items():
            yield "As they are", sequence, volume, truth
            labels = replace(volume, voxels=truth.astype(np.float32))
            for axis, plane in enumerate(PLANES):
                thick, shares = (brains.resliced(v, axis, THICK_MM) for v in (volume, labels))
                yield f"{THICK_MM} mm {plane}", sequence, thick, shares.voxels > 0.5
    for _, volumes, truth in brains.brats_cases(shared_data("brats/test-1mm")):
        yield from (("One case at 1 mm", *pair, truth) for pair in volumes.items())


def _in_heads(bundle: Bundle, bench: Bench) -> Iterator[Trial]:
    """The volunteer's own brain, as the extractor finds it, makes way for each test case's."""
    extractor = Model.load(bundle).extractor
    assert extractor, "the model has no extractor"
    for name in brains.VOLUNTEERS:
        head = brains.scanned(bench, scanner_files(name))
        cavity = extractor.segment(head).masks[0]
        for _, volumes, truth in brains.brats_cases(shared_data("brats/test")):
            layers = np.concatenate([*(v.voxels for v in volumes.values()), truth])
            moved = brains.moved_into(head, cavity, replace(volumes["t1"], voxels=layers))
            masks = moved[-len(truth) :] > 0.5
            for sequence, brain in zip(volumes, moved, strict=False):
                yield f"In {name}", sequence, brains.set_inside(head, cavity, brain), masks
                yield f"Stripped, as {name}", sequence, replace(head, voxels=brain[None]), masks


def _table(trials: Iterator[Trial], bundle: Bundle, bench: Bench) -> Iterator[str]:
    scores: dict[str, dict[str, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    holds = defaultdict(list)
    for row, sequence, volume, truth in trials:
        series = brains.as_series(volume, sequence)
        job = bench.run(series, bundle)
        scores[row][sequence].append(list(map(dice, brains.masks_on(series, job.read()), truth)))
        holds[row].append(job.outcome.hold is not None)
        shutil.rmtree(job.order.frames[0].path.parent)
    yield f"| | {' | '.join(brains.HEADERS)} | Held |"
    for row, columns in scores.items():
        means = (
            np.mean(columns[name], axis=0) if name in columns else [] for name in brains.HEADERS
        )
        cells = (" / ".join(f"{score:.1f}" for score in mean) for mean in means)
        yield f"| {row} | {' | '.join(cells)} | {sum(holds[row])} of {len(holds[row])} |"
