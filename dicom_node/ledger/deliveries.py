"""Deliveries: one for each job and destination, retried with a growing pause."""

import json
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass

from dicom_node.ledger.audit import NODE, Audit
from dicom_node.ledger.database import Database
from dicom_node.ledger.jobs import Job, Jobs
from dicom_node.ledger.states import State
from dicom_node.logs import printable

LONGEST_PAUSE = 300.0

# Nothing goes out while its batch has news: a late slice or a corrected patient may outdate it.
_SENDABLE = """deliveries JOIN jobs ON jobs.id = job_id JOIN batches ON batches.id = batch_id
               WHERE deliveries.state = 'pending' AND planned = revision"""


@dataclass(frozen=True)
class Delivery:
    """A row of the `deliveries` table, where each column is explained."""

    job_id: int
    peer: str
    form: str
    state: str
    offered: bool
    stored: list[str]
    tries: int
    first_try: float | None
    next_try: float
    note: str


def _delivery(row: sqlite3.Row) -> Delivery:
    return Delivery(**{**row, "stored": json.loads(row["stored"])})


class Deliveries:
    def __init__(self, db: Database, jobs: Jobs, audit: Audit) -> None:
        self._db = db
        self._jobs = jobs
        self._audit = audit

    def of(self, job_id: int) -> list[Delivery]:
        rows = self._db.run("SELECT * FROM deliveries WHERE job_id = ? ORDER BY peer", job_id)
        return [_delivery(row) for row in rows]

    def address(self, job_id: int, forms: Mapping[str, str]) -> None:
        """Set a job's destinations: the form of SEG that each peer takes, by its name."""
        self._db.run(
            """UPDATE deliveries SET state = 'dropped' WHERE job_id = ? AND state != 'delivered'
               AND peer NOT IN (SELECT key FROM json_each(?))""",
            *(job_id, json.dumps(dict(forms))),
        )
        for peer, form in forms.items():
            self._db.run(
                """INSERT INTO deliveries (job_id, peer, form) VALUES (?, ?, ?)
                   ON CONFLICT DO UPDATE SET state = 'waiting' WHERE state = 'dropped'""",
                *(job_id, peer, form),
            )

    def reset(self, job_id: int) -> None:
        """Treat the destinations that have the result as if they had not."""
        self._db.run(
            """UPDATE deliveries SET state = 'waiting', stored = '[]'
               WHERE job_id = ? AND state = 'delivered'""",
            job_id,
        )

    def start(
        self, job: Job, *, actor: str = NODE, action: str | None = None, **columns: object
    ) -> None:
        """Begin sending to each destination that doesn't have the result yet."""
        peers = self._db.column(
            """UPDATE deliveries SET state = 'pending', tries = 0, first_try = NULL, next_try = 0
               WHERE job_id = ? AND state NOT IN ('delivered', 'dropped') RETURNING peer""",
            job.id,
        )
        reason = f"on its way to {', '.join(peers)}"
        self._jobs.move(job, State.SENDING, reason, actor=actor, action=action, **columns)
        self._conclude(job.id)

    def peers_waiting(self) -> list[str]:
        return self._db.column("SELECT DISTINCT peer FROM deliveries WHERE state = 'pending'")

    def due(self, peer: str, limit: int = 50) -> list[Delivery]:
        rows = self._db.run(
            f"""SELECT deliveries.* FROM {_SENDABLE} AND peer = ? AND next_try <= ?
                ORDER BY jobs.backfill, tries, job_id LIMIT ?""",
            *(peer, self._db.now(), limit),
        )
        return [_delivery(row) for row in rows]

    def offer(self, delivery: Delivery) -> bool:
        """Note that bytes are about to leave. False if the result must no longer go."""
        with self._db.transaction():
            sql = f"SELECT 1 FROM {_SENDABLE} AND job_id = ? AND peer = ?"
            if not self._db.value(sql, delivery.job_id, delivery.peer):
                return False
            self._update(delivery, "offered = 1")
            return True

    def stored(self, delivery: Delivery, name: str) -> None:
        """The peer acknowledged one file, which a later try need not send again."""
        self._update(delivery, "stored = json_insert(stored, '$[#]', ?)", name)

    def succeed(self, delivery: Delivery, note: str = "") -> None:
        self._end(delivery, "delivered", note)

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

    def hasten(self, peer: str) -> None:
        """The peer is back: end the pauses."""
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
                action = "stored" if state == "delivered" else "not stored"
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
            done = (d for d in deliveries if d.state == "delivered")
            peers = (f"{d.peer} ({d.note})" if d.note else d.peer for d in done)
            self._jobs.move(job, State.DELIVERED, f"stored by {', '.join(peers)}")
        return True

    def _pending(self, delivery: Delivery) -> Delivery | None:
        rows = self.of(delivery.job_id)
        return next((d for d in rows if d.peer == delivery.peer and d.state == "pending"), None)

    def _update(self, delivery: Delivery, assignments: str, *parameters: object) -> None:
        self._db.run(
            f"UPDATE deliveries SET {assignments} WHERE job_id = ? AND peer = ?",
            *(*parameters, delivery.job_id, delivery.peer),
        )
