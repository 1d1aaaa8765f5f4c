"""Keeping two programs from editing one file at once."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def editing(path: Path) -> Iterator[None]:
    """Lock a file against other editors.

    The lock is on its folder, since each edit replaces the file.
    """
    folder = os.open(path.resolve().parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)
