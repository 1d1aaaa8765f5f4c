"""The history's copy beside the ledger: a JSON object a line, each flushed as it is added."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from dicom_node.spool.durable import put_in_place

FIELDS = ("token", "action", "key", "peer", "detail")
TAIL_BYTES = 1 << 14

Entry = Mapping[str, str]


class Journal:
    """The journal's file.

    Write to it only inside a transaction of the ledger, which keeps other processes out.
    """

    def __init__(self, path: Path) -> None:
        self._path = path

    def append(self, entry: Entry) -> None:
        descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        with os.fdopen(descriptor, "w") as journal:
            if os.geteuid() == 0:  # a command run with sudo must not lock the node out
                owner = self._path.parent.stat()
                os.fchown(descriptor, owner.st_uid, owner.st_gid)
            journal.write(_line(entry))
            journal.flush()
            os.fsync(descriptor)

    def rewrite(self, entries: Iterable[Entry]) -> None:
        draft = self._path.with_suffix(".part")
        try:
            draft.touch(mode=0o600)
            with draft.open("w") as journal:
                journal.writelines(map(_line, entries))
            put_in_place(draft, self._path)
        finally:
            draft.unlink(missing_ok=True)

    def entries(self, *, only_latest: bool = False) -> Iterator[Entry]:
        with suppress(FileNotFoundError), self._path.open("rb") as journal:
            if only_latest:
                journal.seek(max(journal.seek(0, os.SEEK_END) - TAIL_BYTES, 0))
            for line in journal:
                with suppress(ValueError, LookupError, TypeError):
                    entry = json.loads(line)
                    yield {field: entry[field] for field in FIELDS}

    def count(self) -> int:
        """Count the entries, including any that a crash left unfinished."""
        with suppress(FileNotFoundError), self._path.open("rb") as journal:
            return sum(piece.count(b"\n") for piece in iter(partial(journal.read, 1 << 20), b""))
        return 0


def _line(entry: Entry) -> str:
    """Encode an entry.

    The line break comes first, so that a line torn by a crash spoils no other.
    """
    return "\n" + json.dumps({"format": 1, **entry})
