"""What `inspect` and `segment` share: their arguments, and searching with a progress bar."""

import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from dicom_node.logs import printable

if TYPE_CHECKING:
    from dicom_node.local.search import Found

Paths = Annotated[
    list[Path], typer.Argument(exists=True, help="Files, or folders to search.", metavar="PATH")
]
CallingAe = Annotated[str, typer.Option(help="Route the files as if this AE title had sent them.")]
CalledAe = Annotated[str, typer.Option(help="Route the files as if sent to this AE title.")]

T = TypeVar("T")


def tracked(items: Sequence[T], description: str, *, in_logs: bool = False) -> Iterator[T]:
    """The items, under a bar on standard error that vanishes when they are done.

    Args:
        in_logs: Whether to write a line for each item where there is no terminal to draw on.
    """
    console = Console(stderr=True)
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not console.is_terminal,
    ) as bars:
        for number, item in enumerate(bars.track(items, description=description), 1):
            if in_logs and len(items) > 1 and not console.is_terminal:
                typer.echo(f"{description} {number}/{len(items)}", err=True)
            yield item


def find_files(paths: Sequence[Path]) -> "Found":
    from dicom_node.local.search import search

    return search(paths, partial(tracked, description="Reading headers"))


def report_search(found: "Found", *, lacking: str | None) -> None:
    """Say what was passed over, and exit if the paths are `lacking` what the command needs."""
    for note in found.notes.values():
        typer.echo(printable(note), err=True)
    if lacking:
        typer.echo(f"There is no {lacking} in {', '.join(map(str, found.paths))}", err=True)
        raise typer.Exit(1)
