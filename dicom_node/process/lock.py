"""One node to a data folder."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dicom_node.errors import NodeError


@contextmanager
def sole_node(data_dir: Path) -> Iterator[None]:
    """Hold the folder's lock, which the system lets go of however the process ends."""
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (data_dir / "node.lock").open("a")
    except OSError as error:
        raise NodeError(f"cannot use the data folder {data_dir}: {error.strerror}") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise NodeError(f"another node is running on the data folder {data_dir}") from None
        yield
