"""Which series the open associations are in the middle of, for a node that is killed."""

import base64
import secrets
from contextlib import suppress
from pathlib import Path

SUFFIX = ".open"


class OpenSeries:
    """An empty file, whose name is the series of one association's latest slice.

    It is not flushed by itself, and needs no room on the disk.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._token = secrets.token_hex(4)
        self._mark: Path | None = None

    def move_to(self, series_uid: str | None) -> None:
        """Mark the series that the association is in the middle of. None removes the mark."""
        name = base64.urlsafe_b64encode((series_uid or "").encode()).decode()
        mark = self._folder / f"{self._token}.{name}{SUFFIX}" if series_uid else None
        if mark == self._mark:
            return
        if mark:
            with suppress(OSError):
                mark.touch()
        if self._mark:
            with suppress(OSError):
                self._mark.unlink()
        self._mark = mark


def left_open(folder: Path) -> set[str]:
    """Return the UIDs of the series that were still being sent when the node last stopped."""
    names = (mark.stem.partition(".")[2] for mark in folder.glob(f"*{SUFFIX}"))
    return {base64.urlsafe_b64decode(name).decode() for name in names}
