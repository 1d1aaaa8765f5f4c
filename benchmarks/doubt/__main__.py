import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import numpy as np
import typer
from scipy.stats import spearmanr

from benchmarks.doubt import brain, retina
from benchmarks.doubt.unseen import left_out
from kit.needs import DATA
from segmentation.bundle import find_bundle
from segmentation.model import Model
from segmentation.segmenter import Image
from training.metrics import dice

POOR = 50
SUBJECTS = {"retina": (retina, "retinal-vessels"), "brain": (brain, "brain-tumour")}


def main(
    subject: Literal["retina", "brain"], model: str | None = None, unseen: bool = False
) -> None:
    """Count the holds in each group of inputs; or with --unseen, in sets left out of training."""
    inputs, shipped = SUBJECTS[subject]
    with tempfile.TemporaryDirectory() as folder:
        if unseen:
            sets = inputs.sets(DATA)
            for name, answers in left_out(sets, inputs.RECIPE, inputs.STEPS, shipped, Path(folder)):
                count(f"{name}, left out", [doubt for doubt, _ in answers])
                good = [doubt for doubt, score in answers if score >= POOR]
                count(f"{name}, left out, with a Dice of {POOR} or more", good)
            return
        loaded = Model.load(find_bundle(model or shipped))
        for name, images in inputs.groups(DATA).items():
            count(name, [loaded.segment(image).doubt for image in images])
    rank(loaded, inputs.degraded(DATA))


def count(name: str, doubts: list[str | None]) -> None:
    reasons = Counter(filter(None, doubts))
    print(f"{name}: {reasons.total()} of {len(doubts)} held", flush=True)
    for reason, times in reasons.most_common(3):
        print(f"    {times}: {reason}")


def rank(model: Model, degraded: Iterable[tuple[Image, np.ndarray]]) -> None:
    """How well certainty foretells the first segment's Dice, and how many poor results pass."""
    answers = ((model.segment(image), truth) for image, truth in degraded)
    rows = [(a.certainty, dice(a.masks[0], truth), bool(a.doubt)) for a, truth in answers]
    certainty, score, held = np.transpose(rows)
    marked, poor = certainty > 0, score < POOR
    correlation = spearmanr(certainty[marked], score[marked]).statistic
    print(f"Degraded, {marked.sum()} with a finding: certainty ranks Dice at {correlation:.2f}")
    for name, group in {"empty": ~marked, f"under {POOR}": poor, "the rest": ~poor}.items():
        print(f"Degraded, {name}: {held[group].sum():.0f} of {group.sum()} held")


typer.run(main)
