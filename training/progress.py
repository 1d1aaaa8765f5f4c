"""Progress on standard error: bars on a terminal, plain lines in a log."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

Item = TypeVar("Item")

console = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)


def bar() -> Progress:
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


def tracked(items: Sequence[Item], description: str) -> Iterable[Item]:
    with bar() as progress:
        yield from progress.track(items, description=description)
