"""Whether the domain codes of unseen patients tell their sequences, and what a code is worth."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.brain.sets import SETS, open_sets
from kit.brains import brats_cases, constant_code
from kit.needs import shared_data
from segmentation.model import Model
from segmentation.segmenter import Candidate
from segmentation.study import joined
from training.metrics import dice

NAMES = {"t1": "T1", "t1ce": "T1 with contrast", "t2": "T2", "flair": "FLAIR"}


def codes(model: Model, picture: Path) -> Iterator[str]:
    network, settings = model.predictor.network, model.manifest.unet.preprocessing
    rows = []
    for case in open_sets(SETS, "test")[0].cases:
        for name, volume in zip(case.channels, case.read().channels, strict=True):
            organ = model.preprocessor.organ(volume)
            code = network.codes(joined({name: organ}, {}, settings).normalised())[0]
            guess = model.manifest.inputs[model.preprocessor.probabilities(organ).argmax()]
            rows.append((code.cpu().numpy(), name, guess, case.name.startswith("brats")))
    points, names, guesses, stripped = map(np.array, zip(*rows, strict=True))
    for name in NAMES:
        yield f"{name}: {(guesses[names == name] == name).sum()} of {(names == name).sum()}"
    yield f"Codes that match their sequence: {(guesses == names).sum()} of {len(names)}"
    _plot(points, names, stripped, picture)
    yield from _ablation(model)


def _ablation(model: Model) -> Iterator[str]:
    """Whole studies whose series come unnamed and shuffled, so that only the codes tell them."""
    rng, scores = np.random.default_rng(0), []
    for _, volumes, truth in brats_cases(shared_data("brats/test")):
        study = [Candidate(volumes[name]) for name in rng.permutation(list(volumes))]
        own = model.segment(study)
        with constant_code(model):
            constant = model.segment(study)
        scores.append([list(map(dice, each.masks, truth)) for each in (own, constant)])
    for name, means in zip(("Its own codes", "A constant code"), np.mean(scores, 0), strict=True):
        yield f"{name}: {' / '.join(f'{mean:.1f}' for mean in means)}"


def _plot(points: np.ndarray, names: np.ndarray, stripped: np.ndarray, path: Path) -> None:
    centred = points - points.mean(axis=0)
    first, *others = (centred @ np.linalg.svd(centred, full_matrices=False)[2][:3].T).T
    figure = Figure(figsize=(9, 4), layout="constrained")
    for number, (axes, other) in enumerate(zip(figure.subplots(1, 2), others, strict=True), 2):
        for colour, (name, label) in enumerate(NAMES.items()):
            for kind, marker, note in ((stripped, "o", "BraTS"), (~stripped, "x", "whole head")):
                chosen, style = kind & (names == name), {"c": f"C{colour}", "marker": marker}
                axes.scatter(first[chosen], other[chosen], label=f"{label}, {note}", **style)
        axes.set(xlabel="Principal component 1", ylabel=f"Principal component {number}")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    figure.savefig(path, dpi=100)
