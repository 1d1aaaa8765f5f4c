"""Objects that an export fetches again from a peer. They are set aside, and never planned.

The node has segmented them before, and a model that has changed since must not do so again.
One that comes with other patient or study details has been corrected, and is not set aside.
"""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from dicom_node.ledger.database import Database

REFETCH_SECONDS = 900  # how long objects are set aside if their export is killed
GRACE_SECONDS = 60  # and if it ends before they have come, as a peer may go on sending


class Refetches:
    """The objects that are expected, which are stored in the table `loans`."""

    def __init__(self, db: Database) -> None:
        self._db = db

    @contextmanager
    def expecting(self, sop_uids: Collection[str]) -> Iterator[None]:
        """Set these objects aside within the block, and delete their files afterwards."""
        with self._db.transaction():
            self._end(sop_uids)
            for uid in sop_uids:
                self._db.insert("loans", sop_uid=uid, expires=self._db.now() + REFETCH_SECONDS)
        try:
            yield
        finally:
            if self.paths().keys() >= set(sop_uids):
                self._end(sop_uids)
            else:
                self._db.run(
                    """UPDATE loans SET expires = ?
                       WHERE sop_uid IN (SELECT value FROM json_each(?))""",
                    *(self._db.now() + GRACE_SECONDS, json.dumps(list(sop_uids))),
                )

    def set_aside(self, sop_uid: str, path: str | None) -> bool:
        """Keep the path of an expected object. Returns False if the object is not expected."""
        sql = """UPDATE loans SET path = ? WHERE sop_uid = ? AND path IS NULL AND expires > ?
                 RETURNING 1"""
        return bool(self._db.run(sql, path, sop_uid, self._db.now()))

    def paths(self) -> dict[str, str]:
        """The path of each object that has come, by its UID."""
        return dict(map(tuple, self._db.run("SELECT sop_uid, path FROM loans WHERE path NOTNULL")))

    def expire(self) -> None:
        if late := self._db.column("SELECT sop_uid FROM loans WHERE expires <= ?", self._db.now()):
            self._end(late)

    def _end(self, sop_uids: Collection[str]) -> None:
        with self._db.transaction():
            for uid in sop_uids:
                if path := self._db.value(
                    "DELETE FROM loans WHERE sop_uid = ? RETURNING path", uid
                ):
                    self._db.insert("trash", path=path)
