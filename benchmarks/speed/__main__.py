import tempfile
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.speed.ingest import ingest
from benchmarks.speed.photographs import photographs, two_workers
from benchmarks.speed.seg import seg

BENCHMARKS = {each.__name__: each for each in (photographs, two_workers, ingest, seg)}


def main(names: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """Print a Markdown table of these benchmarks, or of all. Run it on an idle machine."""
    if unknown := set(names or ()) - BENCHMARKS.keys():
        raise typer.BadParameter(f"{', '.join(unknown)}: choose from {', '.join(BENCHMARKS)}")
    print("| Work | Ours | Beside | Theirs | Ratio | Stages and peak memory |", flush=True)
    print("|---|---|---|---|---|---|")
    for name in names or BENCHMARKS:
        with tempfile.TemporaryDirectory() as folder:
            for row in BENCHMARKS[name](Path(folder)):
                print(row, flush=True)


typer.run(main)
