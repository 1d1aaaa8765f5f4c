"""Making files survive a power cut."""

import os
from pathlib import Path


def sync(path: Path) -> None:
    """Flush a file's content, or a folder's entries, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def put_in_place(finished: Path, target: Path) -> None:
    """Rename a file or folder, so that `target` is either whole or absent after any crash."""
    sync(finished)
    finished.replace(target)
    sync(target.parent)
