"""The audit trail, and the callers that were turned away. Neither names a patient."""

import logging
from dataclasses import dataclass

from dicom_node.ledger.database import Database
from dicom_node.ledger.patterns import in_any_case
from dicom_node.logs import printable

log = logging.getLogger(__name__)

NODE = "node"  # the actor of what happens by itself
REFUSALS_KEPT = 200


@dataclass(frozen=True)
class Event:
    id: int
    time: float
    job_id: int | None
    actor: str
    action: str
    detail: str


@dataclass(frozen=True)
class Refusal:
    calling_ae: str
    called_ae: str
    host: str
    reason: str
    count: int
    time: float


class Audit:
    def __init__(self, db: Database) -> None:
        self._db = db

    def record(
        self,
        actor: str,
        action: str,
        detail: str = "",
        *,
        job_id: int | None = None,
        time: float | None = None,
        is_typed: bool = False,
    ) -> None:
        """Record and log an event. If `is_typed`, a person wrote `detail`, so it is not logged."""
        actor, detail = printable(actor), printable(detail)
        time = self._db.now() if time is None else time
        self._db.insert(
            "events", time=time, job_id=job_id, actor=actor, action=action, detail=detail
        )
        subject, shown = f"job {job_id} " if job_id else "", detail and not is_typed
        log.info("%s%s (%s)%s", subject, action, actor, f": {detail}" if shown else "")

    def timeline(self, job_id: int) -> list[Event]:
        rows = self._db.run("SELECT * FROM events WHERE job_id = ? ORDER BY id", job_id)
        return [Event(**row) for row in rows]

    def latest(
        self,
        limit: int,
        *,
        text: str = "",
        job_id: int | None = None,
        since: float | None = None,
        until: float | None = None,
        before: int | None = None,
    ) -> list[Event]:
        """Return events, the newest first.

        They have IDs below `before`, and contain each word of `text`.
        """
        line = "actor || ' ' || action || ' ' || detail"
        tests = [
            *((f"{line} GLOB ?", f"*{in_any_case(word)}*") for word in text.split()),
            ("job_id = ?", job_id),
            ("time >= ?", since),
            ("time < ?", until),
            ("id < ?", before),
        ]
        asked = [(sql, value) for sql, value in tests if value is not None]
        condition = " AND ".join(sql for sql, _ in asked) or 1
        sql = f"SELECT * FROM events WHERE {condition} ORDER BY id DESC LIMIT ?"
        return [Event(**row) for row in self._db.run(sql, *(value for _, value in asked), limit)]

    def refuse(self, *, calling_ae: str, called_ae: str, host: str, reason: str) -> None:
        """Note a refused caller. The titles are empty where it never got as far as giving them."""
        calling_ae, called_ae, reason = map(printable, (calling_ae, called_ae, reason))
        log.warning("refused %r at %s: %s", calling_ae, host, reason)
        with self._db.transaction():
            self._db.run(
                """INSERT INTO refusals (calling_ae, called_ae, host, reason, time)
                   VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
                   SET count = count + 1, reason = excluded.reason, time = excluded.time""",
                *(calling_ae, called_ae, host, reason, self._db.now()),
            )
            self._db.run(
                """DELETE FROM refusals WHERE rowid NOT IN
                   (SELECT rowid FROM refusals ORDER BY time DESC LIMIT ?)""",
                REFUSALS_KEPT,
            )

    def refusals(self) -> list[Refusal]:
        """Return the refused callers, the newest first."""
        return [Refusal(**row) for row in self._db.run("SELECT * FROM refusals ORDER BY time DESC")]
