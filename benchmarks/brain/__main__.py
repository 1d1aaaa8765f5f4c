import tempfile
from pathlib import Path
from typing import Literal

import typer

from benchmarks.brain.accuracy import accuracy, heads
from benchmarks.brain.codes import codes
from segmentation.bundle import find_bundle


def main(part: Literal["accuracy", "heads", "codes"], model: str = "brain-tumour") -> None:
    """Measure a brain tumour model on the public test cases."""
    measure = {"accuracy": accuracy, "heads": heads, "codes": codes}[part]
    with tempfile.TemporaryDirectory() as folder:
        for line in measure(find_bundle(model), Path(folder)):
            print(line, flush=True)


typer.run(main)
