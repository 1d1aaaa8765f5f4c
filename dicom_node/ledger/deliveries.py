"""Deliveries: one for each job and destination, retried with a growing pause."""

import json
import math
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass

from dicom_node.ledger.audit import NODE, Audit
from dicom_node.ledger.database import Database
from dicom_node.ledger.history import History
from dicom_node.ledger.jobs import Jobs
from dicom_node.ledger.states import State
from dicom_node.logs import printable

LONGEST_PAUSE = 300.0

# Nothing goes out while its batch is unplanned, as after a late slice or a correction, or was
# planned by other routes and models than those of this moment.
_SENDABLE = """deliveries JOIN jobs ON jobs.id = job_id JOIN batches ON batches.id = batch_id
               WHERE deliveries.state = 'pending' AND planned = revision AND routing = ?"""


@dataclass(frozen=True)
class Delivery:
    """A row of the `deliveries` table, whose columns `formats/` explains."""

    job_id: int
    peer: str
    state: str
    stored: list[str]
    tries: int
    first_try: float | None
    next_try: float
    note: str


def _delivery(row: sqlite3.Row) -> Delivery:
    return Delivery(**{**row, "stored": json.loads(row["stored"])})


class Deliveries:
    def __init__(self, db: Database, jobs: Jobs, history: History, audit: Audit) -> None:
        self._db = db
        self._jobs = jobs
        self._history = history
        self._audit = audit

    def of(self, job_id: int) -> list[Delivery]:
        rows = self._db.run("SELECT * FROM deliveries WHERE job_id = ? ORDER BY peer", job_id)
        return [_delivery(row) for row in rows]

    def set_destinations(self, job_id: int, peers: Sequence[str]) -> bool:
        """Set a job's destinations. Returns whether that changes who is still to get it."""
        before = self.outstanding(job_id)
        self._db.run(
            """UPDATE deliveries SET state = 'dropped' WHERE job_id = ? AND state != 'delivered'
               AND peer NOT IN (SELECT value FROM json_each(?))""",
            *(job_id, json.dumps(list(peers))),
        )
        for peer in peers:
            self._db.run(
                """INSERT INTO deliveries (job_id, peer) VALUES (?, ?)
                   ON CONFLICT DO UPDATE SET state = 'waiting' WHERE state = 'dropped'""",
                *(job_id, peer),
            )
        return self.outstanding(job_id) != before

    def outstanding(self, job_id: int) -> list[str]:
        """The destinations that are still to get the result."""
        return [d.peer for d in self.of(job_id) if d.state not in ("delivered", "dropped")]

    def stored_by(self, job_id: int) -> str:
        done = (d for d in self.of(job_id) if d.state == "delivered")
        return "stored by " + ", ".join(f"{d.peer} ({d.note})" if d.note else d.peer for d in done)

    def reset(self, job_id: int, *, also_delivered: bool) -> None:
        """Forget the tries so far.

        With `also_delivered`, also forget which destinations have the result.
        """
        self._db.run(
            """UPDATE deliveries SET state = 'waiting', stored = iif(?1, '[]', stored)
               WHERE job_id = ?2 AND state != 'dropped' AND (?1 OR state != 'delivered')""",
            *(also_delivered, job_id),
        )

    def start(self, job_id: int) -> bool:
        """Begin sending to each destination that lacks the result.

        Returns False if there was none to begin.
        """
        return bool(
            self._db.run(
                """UPDATE deliveries
                   SET state = 'pending', tries = 0, first_try = NULL, next_try = 0
                   WHERE job_id = ? AND state IN ('waiting', 'failed') RETURNING 1""",
                job_id,
            )
        )

    def peers_waiting(self) -> list[str]:
        return self._db.column("SELECT DISTINCT peer FROM deliveries WHERE state = 'pending'")

    def due(self, peer: str, routing: str, limit: int = 50) -> list[Delivery]:
        """Return the deliveries to a peer that should be tried now.

        That includes any whose next try is further off than the longest pause, since the clock must
        have gone back.
        """
        now = self._db.now()
        rows = self._db.run(
            f"""SELECT deliveries.* FROM {_SENDABLE} AND peer = ? AND next_try NOT BETWEEN ? AND ?
                ORDER BY jobs.backfill, tries, job_id LIMIT ?""",
            *(routing, peer, math.nextafter(now, math.inf), now + LONGEST_PAUSE, limit),
        )
        return [_delivery(row) for row in rows]

    def is_sendable(self, delivery: Delivery, routing: str) -> bool:
        sql = f"SELECT 1 FROM {_SENDABLE} AND job_id = ? AND peer = ?"
        return bool(self._db.value(sql, routing, delivery.job_id, delivery.peer))

    def stored(self, delivery: Delivery, name: str) -> None:
        """Note that the peer acknowledged one file, so that a later try does not send it again."""
        self._update(delivery, "stored = json_insert(stored, '$[#]', ?)", name)

    def succeed(self, delivery: Delivery, note: str = "") -> None:
        """Note that the peer has the whole result.

        The history records that even if the job has been discarded or superseded meanwhile.
        """
        with self._db.transaction():
            job, outcome = self._jobs.get(delivery.job_id), self._jobs.outcome(delivery.job_id)
            self._history.stored(job, delivery.peer, outcome.seg_uids if outcome else ())
            self._end(delivery, "delivered", note)

    def lose_result(self, delivery: Delivery, note: str) -> None:
        """Fail a job whose result's files are gone or damaged. A retry makes them again."""
        with self._db.transaction():
            if self._pending(delivery):
                job = self._jobs.get(delivery.job_id)
                self._db.insert("trash", path=job.folder)
                self._jobs.move(job, State.FAILED, note, folder=None)

    def fail(self, delivery: Delivery, note: str) -> None:
        self._end(delivery, "failed", note)

    def postpone(self, delivery: Delivery, note: str, *, retry_hours: float) -> None:
        """Try again after 1, 2, 4 … seconds, or fail once `retry_hours` have gone by."""
        now = self._db.now()
        with self._db.transaction():
            if (current := self._pending(delivery)) is None:
                return
            first_try = now if current.first_try is None else current.first_try
            if now - first_try >= retry_hours * 3600:
                self.fail(delivery, f"gave up after {retry_hours:g} hours: {note}")
                return
            next_try = now + min(2.0 ** min(current.tries, 16), LONGEST_PAUSE)
            self._update(
                delivery,
                "tries = tries + 1, first_try = ?, next_try = ?, note = ?",
                *(first_try, next_try, printable(note)),
            )
            if printable(note) != current.note or not current.tries:
                reason = f"{delivery.peer}: {note}"
                self._jobs.explain(delivery.job_id, f"retrying {reason}")
                self._audit.record(NODE, "postponed", reason, job_id=delivery.job_id)

    def retry_now(self, peer: str) -> None:
        """Make all of a peer's pending deliveries due at once, as when the peer is back."""
        self._db.run(
            "UPDATE deliveries SET next_try = 0 WHERE peer = ? AND state = 'pending'", peer
        )

    def oldest_failing(self) -> float | None:
        """When the delivery that has been failing longest was first tried."""
        return self._db.value("SELECT min(first_try) FROM deliveries WHERE state = 'pending'")

    def _end(self, delivery: Delivery, state: str, note: str) -> None:
        with self._db.transaction():
            if self._pending(delivery) is None:
                return
            self._update(delivery, "state = ?, note = ?", state, printable(note))
            if not self._conclude(delivery.job_id):
                action = "stored" if state == "delivered" else "failed"
                detail = f"{delivery.peer} {note}".strip()
                self._audit.record(NODE, action, detail, job_id=delivery.job_id)

    def _conclude(self, job_id: int) -> bool:
        """End a job that is sending, if none of its deliveries is pending."""
        job, deliveries = self._jobs.get(job_id), self.of(job_id)
        if any(d.state == "pending" for d in deliveries):
            return False
        if failed := [f"{d.peer}: {d.note}" for d in deliveries if d.state == "failed"]:
            self._jobs.move(job, State.FAILED, "; ".join(failed))
        else:
            self._jobs.move(job, State.DELIVERED, self.stored_by(job_id))
        return True

    def _pending(self, delivery: Delivery) -> Delivery | None:
        rows = self.of(delivery.job_id)
        return next((d for d in rows if d.peer == delivery.peer and d.state == "pending"), None)

    def _update(self, delivery: Delivery, assignments: str, *parameters: object) -> None:
        self._db.run(
            f"UPDATE deliveries SET {assignments} WHERE job_id = ? AND peer = ?",
            *(*parameters, delivery.job_id, delivery.peer),
        )
