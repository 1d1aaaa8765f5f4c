"""Whether domain codes cluster by sequence, as the paper claims."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

from segmentation.bundle import Bundle
from segmentation.model import Model
from tests.brains import brats_cases
from tests.needs import shared_data


def codes(bundle: Bundle, _: Path) -> Iterator[str]:
    model = Model.load(bundle)
    model.extractor = None  # these brains are stripped already
    known, _, known_sequences = _codes(model, "train")
    new, patients, sequences = _codes(model, "test")
    nearest = known_sequences[cdist(new, known).argmin(axis=1)]
    for name in np.unique(sequences):
        yield f"The training codes nearest to the test cases' {name}: {nearest[sequences == name]}"
    yield f"Of the same sequence: {(nearest == sequences).sum()} of {len(new)}"
    yield f"Silhouette of the test codes by sequence: {silhouette(new, sequences):.2f}"
    yield f"The same by patient: {silhouette(new, patients):.2f}"


def silhouette(points: np.ndarray, groups: np.ndarray) -> float:
    """From -1 to 1: how much nearer a point is to its own group than to the next, on average."""
    member = groups[:, None] == np.unique(groups)
    means = cdist(points, points) @ member / (member.sum(axis=0) - member)
    own, other = means[member], np.where(member, np.inf, means).min(axis=1)
    return float(np.mean((other - own) / np.maximum(own, other)))


def _codes(model: Model, part: str) -> tuple[np.ndarray, ...]:
    """Codes, patients and sequences."""
    rows = [
        (model.code(model.frame(volume).normalised())[0].cpu().numpy(), patient, sequence)
        for patient, volumes, _ in brats_cases(shared_data(f"brats/{part}"))
        for sequence, volume in volumes.items()
    ]
    return tuple(map(np.array, zip(*rows, strict=True)))
