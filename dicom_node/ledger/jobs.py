"""Jobs: reading them, and the one place where their state changes."""

from collections.abc import Iterator
from dataclasses import dataclass

from dicom_node.errors import NodeError
from dicom_node.ledger.audit import NODE, Audit
from dicom_node.ledger.database import Database
from dicom_node.ledger.states import MOVES, UNFINISHED, State
from dicom_node.logs import printable
from dicom_node.planning.order import Order, Outcome

PAGE = 1000


@dataclass(frozen=True)
class Job:
    """A row of the `jobs` table, where each column is explained."""

    id: int
    batch_id: int
    stack_key: str
    signature: str
    folder: str | None
    state: str
    reason: str
    decision: str
    model: str | None
    frames: int
    series_uid: str
    study_uid: str
    patient_id: str
    accession: str
    modality: str
    description: str
    scanner: str
    sender: str
    backfill: bool
    attempt: int
    losses: int
    not_before: float
    doubtful: bool | None
    created: float
    updated: float

    def summary(self) -> dict[str, object]:
        """What `jobs --json` shows. It names no patient."""
        keys = ("id", "series_uid", "state", "reason", "model", "frames", "created", "updated")
        return {key: getattr(self, key) for key in keys}


class Jobs:
    def __init__(self, db: Database, audit: Audit) -> None:
        self._db = db
        self._audit = audit

    def where(self, condition: str, *parameters: object) -> list[Job]:
        """For the ledger's own parts: `condition` is SQL."""
        rows = self._db.run(f"SELECT * FROM jobs WHERE {condition}", *parameters)
        return [Job(**row) for row in rows]

    def get(self, job_id: int) -> Job:
        if not 0 < job_id < 2**63 or not (found := self.where("id = ?", job_id)):
            raise NodeError(f"there is no job {job_id}")
        return found[0]

    def each(self, state: State | None = None) -> Iterator[Job]:
        """The oldest first, a page in memory at a time."""
        only, parameters = ("AND state = ?", [state]) if state else ("", [])
        last = 0
        while page := self.where(f"id > ? {only} ORDER BY id LIMIT {PAGE}", last, *parameters):
            yield from page
            last = page[-1].id

    def counts(self) -> dict[State, int]:
        rows = self._db.run("SELECT state, count(*) FROM jobs GROUP BY state")
        return dict.fromkeys(State, 0) | {State(state): count for state, count in rows}

    def order(self, job_id: int) -> Order | None:
        """None for a job with nothing to run, and once retention has deleted its images."""
        text = self._db.value("SELECT job_order FROM work WHERE job_id = ?", job_id)
        return Order.model_validate_json(text) if text else None

    def outcome(self, job_id: int) -> Outcome | None:
        text = self._db.value("SELECT outcome FROM work WHERE job_id = ?", job_id)
        return Outcome.model_validate_json(text) if text else None

    def move(
        self,
        job: Job,
        state: State,
        reason: str,
        *,
        actor: str = NODE,
        action: str | None = None,
        **columns: object,
    ) -> None:
        """Change a job's state and record it. Call it in the transaction that read `job`."""
        if state not in MOVES[State(job.state)]:
            raise NodeError(f"job {job.id} is {job.state}, and cannot be {action or state}")
        now = self._db.now()
        columns |= {"state": state, "reason": printable(reason), "updated": now}
        assignments = ", ".join(f"{column} = ?" for column in columns)
        self._db.run(f"UPDATE jobs SET {assignments} WHERE id = ?", *columns.values(), job.id)
        self._db.run("UPDATE batches SET touched = ? WHERE id = ?", now, job.batch_id)
        if state not in UNFINISHED:
            self._db.run(
                "UPDATE deliveries SET state = 'waiting' WHERE job_id = ? AND state = 'pending'",
                job.id,
            )
        self._audit.record(actor, action or state, reason, job_id=job.id)

    def explain(self, job_id: int, reason: str) -> None:
        """Change the reason that a job shows, but not its state."""
        self._db.run("UPDATE jobs SET reason = ? WHERE id = ?", printable(reason), job_id)
