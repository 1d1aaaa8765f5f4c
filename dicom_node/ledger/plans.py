"""Bringing a batch's jobs into line with its latest plan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from dicom_node.ledger.arrivals import Batch
from dicom_node.ledger.audit import NODE, Audit
from dicom_node.ledger.database import Database
from dicom_node.ledger.deliveries import Deliveries
from dicom_node.ledger.jobs import Job, Jobs
from dicom_node.ledger.states import MOVES, State
from dicom_node.logs import printable
from dicom_node.planning.order import Order
from dicom_node.spool.folder import new_job_folder


@dataclass(frozen=True)
class Subject:
    """What people find a job by."""

    series_uid: str = ""
    study_uid: str = ""
    patient_id: str = ""
    accession: str = ""
    modality: str = ""
    description: str = ""
    scanner: str = ""
    sender: str = ""


@dataclass(frozen=True)
class Planned:
    """A job that the plan calls for: queued with an order, or skipped, held or failed without."""

    stack_key: str
    state: State
    decision: str
    subject: Subject
    frames: int
    model: str | None = None
    order: Order | None = None
    destinations: Mapping[str, str] = field(default_factory=dict)  # peer → form of SEG
    folder: str | None = None  # where its first attempt has had a head start

    @property
    def signature(self) -> str:
        if order := self.order:
            return f"{order.fingerprint} {','.join(order.forms)} {order.review} {order.hold}"
        return f"{self.stack_key} {self.frames} {self.decision}"


class Plans:
    def __init__(self, db: Database, jobs: Jobs, deliveries: Deliveries, audit: Audit) -> None:
        self._db = db
        self._jobs = jobs
        self._deliveries = deliveries
        self._audit = audit

    def apply(self, batch: Batch, plan: Sequence[Planned]) -> bool:
        """Keep the jobs that `plan` still calls for, supersede the rest and add what is new.

        False, and nothing is done, if the batch has had news since it was read.
        """
        with self._db.transaction():
            if not self._db.run(
                """UPDATE batches SET planned = revision, touched = ?
                   WHERE id = ? AND revision = ? RETURNING id""",
                *(self._db.now(), batch.id, batch.revision),
            ):
                return False
            jobs = self._jobs.where("batch_id = ? ORDER BY id", batch.id)
            standing = {job.signature: job for job in jobs if job.state != State.SUPERSEDED}
            kept = set()
            for planned in plan:
                job = standing.get(planned.signature)
                if job and self._renew(job, planned):
                    kept.add(job.id)
                else:
                    self._create(batch, planned, earlier=jobs)
            for job in jobs:
                if job.id not in kept and State.SUPERSEDED in MOVES[State(job.state)]:
                    reason = "its images, patient, route or model have changed since"
                    self._jobs.move(job, State.SUPERSEDED, reason)
        return True

    def had_work(self, batch: Batch) -> bool:
        """Whether a model has ever been given any of this batch."""
        sql = "SELECT 1 FROM jobs WHERE batch_id = ? AND model IS NOT NULL"
        return bool(self._db.value(sql, batch.id))

    def _renew(self, job: Job, planned: Planned) -> bool:
        """Let `job` stand for the same stack sent again. False if it cannot."""
        if planned.order is None or job.state == State.DISCARDED:
            return True
        peers = {d.peer for d in self._deliveries.of(job.id) if d.state != "dropped"}
        new_peers = planned.destinations.keys() - peers
        if (order := self._jobs.order(job.id)) is None:  # retention has deleted the result
            return not new_peers
        self._deliveries.address(job.id, planned.destinations)
        if self._jobs.outcome(job.id) is None:
            # The new copy of an image may be sound where the first was broken.
            renewed = planned.order.model_copy(update={"supersedes": order.supersedes})
            self._db.run(
                "UPDATE work SET job_order = ? WHERE job_id = ?", renewed.model_dump_json(), job.id
            )
            if renewed != order:
                self._jobs.move(job, State.QUEUED, "sent again", attempt=job.attempt + 1, losses=0)
        elif job.state == State.DELIVERED and not new_peers:
            self._audit.record(NODE, "unchanged", "the same images came again", job_id=job.id)
        elif job.state != State.HELD and (
            job.state == State.FAILED or peers != planned.destinations.keys()
        ):
            self._deliveries.start(job)
        return True

    def _create(self, batch: Batch, planned: Planned, *, earlier: Sequence[Job]) -> None:
        now, decision = self._db.now(), printable(planned.decision)
        job_id = self._db.insert(
            "jobs",
            batch_id=batch.id,
            stack_key=planned.stack_key,
            signature=planned.signature,
            folder=planned.order and (planned.folder or new_job_folder()),
            state=planned.state,
            reason="waiting for a worker" if planned.order else decision,
            decision=decision,
            model=planned.model,
            frames=planned.frames,
            backfill=batch.backfill,
            attempt=1 if planned.order else 0,
            created=now,
            updated=now,
            **vars(planned.subject),
        )
        sender, frames = planned.subject.sender, f"{planned.frames} frame(s)"
        self._audit.record(sender, "received", frames, job_id=job_id, time=batch.received)
        self._audit.record(NODE, planned.state, decision, job_id=job_id)
        if planned.order:
            supersedes = self._supersede(job_id, planned, earlier)
            order = planned.order.model_copy(update={"supersedes": supersedes})
            self._db.insert("work", job_id=job_id, job_order=order.model_dump_json())
            self._deliveries.address(job_id, planned.destinations)

    def _supersede(self, job_id: int, planned: Planned, earlier: Sequence[Job]) -> tuple[str, ...]:
        """The UIDs of the latest SEG of this stack and model that a peer may hold."""
        for job in reversed(earlier):
            same = (job.stack_key, job.model) == (planned.stack_key, planned.model)
            if same and any(delivery.offered for delivery in self._deliveries.of(job.id)):
                self._audit.record(NODE, "followed", f"by job {job_id}", job_id=job.id)
                outcome = self._jobs.outcome(job.id)
                files = outcome.files if outcome else ()
                return tuple(file.sop_instance_uid for file in files if file.kind == "seg")
        return ()
