"""What `inspect` and `segment` share: finding the DICOM objects in files and folders."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

if TYPE_CHECKING:
    from dicom_node.reader.instance import Instance

Paths = Annotated[
    list[Path],
    typer.Argument(exists=True, help="DICOM files, or folders to search.", metavar="PATH"),
]
CallingAe = Annotated[str, typer.Option(help="Route the files as if this AE title had sent them.")]
CalledAe = Annotated[str, typer.Option(help="Route the files as if sent to this AE title.")]


def progress() -> Progress:
    """Bars on standard error, which vanish when done and leave standard output alone."""
    console = Console(stderr=True)
    return Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not console.is_terminal,
    )


def read_files(paths: Sequence[Path]) -> tuple[list["Instance"], list[str]]:
    """The objects found, and what is wrong with each broken file.

    A file that is not DICOM is passed over, unless it was asked for by name.
    """
    from dicom_node.reader.errors import NotDicomError, UnreadableError
    from dicom_node.reader.instance import read_instance

    instances, problems, named, seen = [], [], set(paths), set[Path]()
    files = list(dict.fromkeys(file for path in paths for file in _files_under(path, seen)))
    with progress() as bars:
        for file in bars.track(files, description="Reading headers"):
            try:
                instances.append(read_instance(file))
            except UnreadableError as error:
                if file in named or not isinstance(error, NotDicomError):
                    problems.append(f"{str(file)!r}: {error}")
    if not instances and not problems:
        typer.echo(f"There is no DICOM file in {', '.join(map(str, paths))}", err=True)
        raise typer.Exit(1)
    return instances, problems


def _files_under(path: Path, seen: set[Path]) -> Iterator[Path]:
    """Regular files in a fixed order. Links are followed, but no folder is entered twice."""
    if path.is_file():
        yield path
    for folder, subfolders, names in os.walk(path, followlinks=True):
        if (real := Path(folder).resolve()) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders.sort()
        yield from filter(Path.is_file, (Path(folder, name) for name in sorted(names)))
