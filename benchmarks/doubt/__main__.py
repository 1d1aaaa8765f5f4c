import tempfile
from pathlib import Path
from typing import Literal

import typer
from scipy.stats import spearmanr

from benchmarks.doubt import brain, retina
from benchmarks.doubt.unseen import left_out
from segmentation.bundle import find_bundle
from segmentation.model import Model
from tests.needs import DATA

SUBJECTS = {"retina": (retina, "retinal-vessels"), "brain": (brain, "brain-tumour")}


def main(
    subject: Literal["retina", "brain"], model: str | None = None, unseen: bool = False
) -> None:
    """Count the holds in each group of inputs; or with --unseen, in sets left out of training."""
    inputs, shipped = SUBJECTS[subject]
    with tempfile.TemporaryDirectory() as folder:
        if unseen:
            for name, held in left_out(inputs.sets(DATA), inputs.RECIPE, shipped, Path(folder)):
                print(f"{name}, left out: {sum(held)} of {len(held)} held", flush=True)
            return
        loaded = Model.load(find_bundle(model or shipped))
        for name, images in inputs.groups(DATA, Path(folder)).items():
            held = [loaded.segment(image).doubt is not None for image in images]
            print(f"{name}: {sum(held)} of {len(held)} held", flush=True)
    correlation = spearmanr(*zip(*inputs.degraded(loaded, DATA), strict=True)).statistic
    print(f"Rank correlation of certainty with Dice, on degraded test images: {correlation:.2f}")


typer.run(main)
