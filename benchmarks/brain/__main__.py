import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import typer

from benchmarks.brain import accuracy, codes, folds, limits, selection
from segmentation.bundle import find_bundle
from segmentation.model import Model

SHIPPED = "brain-tumour"

app = typer.Typer(help="Measure a brain tumour model on the public data.", add_completion=False)


@app.command("accuracy")
def through_dicom(model: str = SHIPPED, part: Literal["test", "train"] = "test") -> None:
    """Dice and holds, through DICOM."""
    with tempfile.TemporaryDirectory() as folder:
        show(accuracy.accuracy(find_bundle(model), Path(folder), part))


@app.command("codes")
def of_codes(model: str = SHIPPED, picture: Path = Path("codes.png")) -> None:
    """How well the test cases' codes tell their sequences, and what a constant code costs."""
    show(codes.codes(Model.load(find_bundle(model)), picture))


@app.command("folds")
def cross_validate(extractor: str, out: Path = Path("runs/folds"), steps: int = 1000) -> None:
    """Cross-validate on the training cases. Run it again to resume."""
    folds.run_folds(find_bundle(extractor), out, steps)
    show(selection.selection(out))


@app.command("limits")
def of_limits(model: str = SHIPPED) -> None:
    """The spread of agreement and of flat ends over the training cases."""
    show(limits.limits(Model.load(find_bundle(model))))


def show(lines: Iterable[str]) -> None:
    for line in lines:
        print(line, flush=True)


app()
