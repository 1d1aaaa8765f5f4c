import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.speed.ingest import ingest
from benchmarks.speed.photographs import photographs, two_workers
from benchmarks.speed.race import Row
from benchmarks.speed.scaling import Growth, scaling
from benchmarks.speed.seg import seg
from benchmarks.speed.training import training
from benchmarks.speed.volumes import volumes

Part = Callable[[Path], Iterator[Row | Growth]]


def main(
    names: Annotated[list[str] | None, typer.Argument()] = None,
    model: Annotated[str, typer.Option(help="A name or folder, for `volumes`.")] = "brain-tumour",
) -> None:
    """Print Markdown tables of these parts, or of all. Run it on an idle machine."""
    parts: dict[str, Part] = {
        "photographs": photographs,
        "two_workers": two_workers,
        "volumes": partial(volumes, model=model),
        "ingest": ingest,
        "seg": seg,
        "training": training,
        "scaling": scaling,
    }
    if unknown := set(names or ()) - parts.keys():
        raise typer.BadParameter(f"{', '.join(unknown)}: choose from {', '.join(parts)}")
    rows = (row for name in names or parts for row in _run(parts[name]))
    for heading, table in groupby(rows, lambda row: row.HEADING):
        print(f"\n{heading}\n{'|---' * (heading.count('|') - 1)}|")
        for row in table:
            print(row, flush=True)


def _run(part: Part) -> Iterator[Row | Growth]:
    with tempfile.TemporaryDirectory() as folder:
        yield from part(Path(folder))


typer.run(main)
