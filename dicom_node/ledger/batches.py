"""Batches: what is planned together. One is a series, or a study whose series wait for each other.

Anything that may change a batch's jobs makes it unplanned, and nothing is sent from it until it
has been planned again.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum

from dicom_node.ledger.database import Database

BACKFILL_SECONDS = 6 * 3600  # how long a study counts as backfill if its `fetch` is killed
STUDY = "study "
MEMBERS = "id IN (SELECT batch_id FROM candidates WHERE study_id = ?)"


class Wait(IntEnum):
    """What an unplanned batch waits for. Of several, the highest counts."""

    SPARE_TIME = 0  # a moment when nothing else is due
    NOTHING = 1
    PAUSE = 2  # a short pause in its arrivals
    QUIET = 3  # the quiet time
    STUDY = 4  # all of a model's inputs, or else the study's quiet time


@dataclass(frozen=True)
class Batch:
    id: int
    key: str
    series_uid: str
    study: str
    wait: int
    backfill: bool
    received: float
    revision: int

    @property
    def is_study(self) -> bool:
        return self.key.startswith(STUDY)


class Batches:
    def __init__(self, db: Database) -> None:
        self._db = db

    def unplanned(self, *, limit: int = -1) -> list[Batch]:
        """Return the unplanned batches: live ones, then backfill, then those for spare time."""
        rows = self._db.run(
            """SELECT id, key, series_uid, study, wait, backfill, received, revision FROM batches
               WHERE planned < revision ORDER BY wait = 0, backfill, received LIMIT ?""",
            limit,
        )
        return [Batch(**row) for row in rows]

    def add_to(
        self, key: str, *, series_uid: str, study: str, wait: Wait, backfill: bool, time: float
    ) -> int:
        """Mark a batch as changed, creating it if need be, and return its ID."""
        batch_id = self._db.value(
            """INSERT INTO batches (key, series_uid, study, received, touched, backfill)
               VALUES (?1, ?2, ?3, ?4, ?4, ?5)
               ON CONFLICT DO UPDATE SET study = ?3, received = ?4, backfill = ?5 RETURNING id""",
            *(key, series_uid, study, time, backfill),
        )
        self.plan_again(batch_id, wait)
        return batch_id

    def plan_again(self, batch_id: int, wait: Wait = Wait.NOTHING) -> None:
        self.unplan("id = ?", batch_id, wait=wait)

    def unplan(self, condition: str, *parameters: object, wait: Wait) -> None:
        """Mark as unplanned the batches that meet an SQL condition, and their studies.

        Only the ledger's own parts call this.
        """
        with self._db.transaction():
            for batch_id in self._db.column(
                f"""UPDATE batches SET revision = revision + 1, wait = max(wait, ?), touched = ?
                    WHERE {condition} RETURNING id""",
                *(wait, self._db.now(), *parameters),
            ):
                self._db.run(
                    """UPDATE batches SET revision = revision + 1, wait = max(wait, ?)
                       WHERE id IN (SELECT study_id FROM candidates WHERE batch_id = ?)""",
                    *(min(wait, Wait.NOTHING), batch_id),
                )

    def mark_planned(self, batch: Batch, routing: str) -> bool:
        """Mark a batch as planned.

        Returns False, and does nothing, if it has changed since it was read.
        """
        sql = """UPDATE batches SET planned = revision, wait = 0, routing = ?, touched = ?
                 WHERE id = ? AND revision = ? RETURNING id"""
        return bool(self._db.run(sql, routing, self._db.now(), batch.id, batch.revision))

    def reconsider(self, routing: str) -> None:
        """Plan again whatever has unfinished jobs and was planned by other routes or models."""
        for states, wait in (
            ("'queued', 'running', 'sending'", Wait.NOTHING),
            ("'held', 'failed'", Wait.SPARE_TIME),
        ):
            having = f"id IN (SELECT batch_id FROM jobs WHERE state IN ({states}))"
            self.unplan(f"routing != ? AND {having}", routing, wait=wait)

    def confirm_what_is_sending(self) -> None:
        """Have every batch that is sending planned again, when the node starts.

        The ledger may be a backup, and the spool may have lost its files.
        """
        sending = """SELECT batch_id FROM jobs WHERE state = 'sending'
                     OR (state = 'held' AND result NOTNULL AND folder ISNULL)"""
        members = f"SELECT batch_id FROM candidates WHERE study_id IN ({sending})"
        self.unplan(f"id IN ({sending} UNION {members})", wait=Wait.NOTHING)

    def is_backfill(self, study_uid: str) -> bool:
        sql = "SELECT 1 FROM backfills WHERE study_uid = ? AND expires > ?"
        return bool(self._db.value(sql, study_uid, self._db.now()))

    @contextmanager
    def backfilling(self, study_uid: str) -> Iterator[None]:
        """Within this block, what arrives of the study is backfill, and waits for live work."""
        expires = self._db.now() + BACKFILL_SECONDS
        self._db.run("REPLACE INTO backfills VALUES (?, ?)", study_uid, expires)
        try:
            yield
        finally:
            self._db.run("DELETE FROM backfills WHERE study_uid = ?", study_uid)
