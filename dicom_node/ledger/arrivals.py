"""The objects received, in the batches that are planned together."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from dicom_node.ledger.database import Database

BACKFILL_SECONDS = 6 * 3600  # how long a study counts as backfill if its `fetch` is killed


@dataclass(frozen=True)
class Arrival:
    sop_uid: str
    path: str | None  # None once retention has deleted the file
    calling_ae: str
    called_ae: str
    received: float


@dataclass(frozen=True)
class Batch:
    """A series of slices, or one object that needs no other (`at_once`)."""

    id: int
    series_uid: str
    at_once: bool
    backfill: bool
    received: float
    revision: int


class Arrivals:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, arrival: Arrival, *, series_uid: str, study_uid: str, at_once: bool) -> None:
        """Enter an object, which leaves its batch unplanned.

        The row is not flushed: the file is, and the node enters at its start any that it finds.
        """
        key = f"object {arrival.sop_uid}" if at_once else f"series {series_uid}"
        with self._db.unflushed():
            batch_id = self._db.value(
                """INSERT INTO batches (key, series_uid, at_once, received, touched, backfill)
                   VALUES (?1, ?2, ?3, ?4, ?4,
                           EXISTS (SELECT 1 FROM backfills WHERE study_uid = ?5 AND expires > ?4))
                   ON CONFLICT DO UPDATE SET revision = revision + 1, series_uid = ?2,
                       received = ?4, touched = ?4, backfill = excluded.backfill
                   RETURNING id""",
                *(key, series_uid, at_once, arrival.received, study_uid),
            )
            self._db.insert("instances", batch_id=batch_id, **vars(arrival))
            self._db.run("DELETE FROM missed WHERE sop_uid = ?", arrival.sop_uid)
            # A correction may move an image to another series: its old one must hear of that.
            moved = "sop_uid = ? AND path IS NOT NULL AND batch_id != ?"
            for left in self._drop(moved, arrival.sop_uid, batch_id):
                self._db.run(
                    "UPDATE batches SET revision = revision + 1, received = ? WHERE id = ?",
                    *(arrival.received, left),
                )

    def miss(self, sop_uid: str, series_uid: str) -> None:
        """Note an object that broke off or was refused, unless an earlier copy is here."""
        self._db.run(
            """REPLACE INTO missed SELECT ?1, ?2 WHERE NOT EXISTS
               (SELECT 1 FROM instances WHERE sop_uid = ?1 AND path IS NOT NULL)""",
            *(sop_uid, series_uid),
        )

    def missed(self, batch: Batch) -> int:
        sql = "SELECT count(*) FROM missed WHERE series_uid = ?"
        return 0 if batch.at_once else self._db.value(sql, batch.series_uid)

    def unplanned(self, *, quiet_since: float | None = None, limit: int = 100) -> list[Batch]:
        """Batches with news, live ones first.

        With `quiet_since`, a series of slices is listed only if none has come since then.
        """
        rows = self._db.run(
            """SELECT id, series_uid, at_once, backfill, received, revision FROM batches
               WHERE planned < revision AND (at_once OR ?1 IS NULL OR received <= ?1)
               ORDER BY backfill, received LIMIT ?2""",
            *(quiet_since, limit),
        )
        return [Batch(**row) for row in rows]

    def of(self, batch_id: int) -> list[Arrival]:
        """The oldest first."""
        rows = self._db.run(
            """SELECT sop_uid, path, calling_ae, called_ae, received FROM instances
               WHERE batch_id = ? ORDER BY id""",
            batch_id,
        )
        return [Arrival(**row) for row in rows]

    def paths(self) -> set[str]:
        return set(self._db.column("SELECT path FROM instances WHERE path IS NOT NULL"))

    def plan_again(self, batch_id: int) -> None:
        self._db.run(
            "UPDATE batches SET revision = revision + 1 WHERE id = ? AND planned = revision",
            batch_id,
        )

    def forget(self, batch_id: int) -> None:
        """Let go of a batch's images, unless more have come since it was planned."""
        self._drop(
            "batch_id = (SELECT id FROM batches WHERE id = ? AND planned = revision)", batch_id
        )

    def _drop(self, condition: str, *parameters: object) -> set[int]:
        """Delete rows, with their files. Returns the batches that they were in."""
        sql = f"DELETE FROM instances WHERE {condition} RETURNING batch_id, path"
        rows = self._db.run(sql, *parameters)
        for path in filter(None, (row["path"] for row in rows)):
            self._db.insert("trash", path=path)
        return {row["batch_id"] for row in rows}

    @contextmanager
    def backfilling(self, study_uid: str) -> Iterator[None]:
        """What arrives of this study meanwhile waits behind live work."""
        expires = self._db.now() + BACKFILL_SECONDS
        self._db.run("REPLACE INTO backfills VALUES (?, ?)", study_uid, expires)
        try:
            yield
        finally:
            self._db.run("DELETE FROM backfills WHERE study_uid = ?", study_uid)
