"""What a person can do to a job. Each method says what happens next, or raises NodeError."""

from dicom_node.errors import NodeError
from dicom_node.ledger.arrivals import Arrivals
from dicom_node.ledger.audit import Audit
from dicom_node.ledger.database import Database
from dicom_node.ledger.deliveries import Deliveries
from dicom_node.ledger.jobs import Job, Jobs
from dicom_node.ledger.states import UNFINISHED, State

RETRIABLE = (State.FAILED, State.SENDING, State.DELIVERED, State.SKIPPED, State.DISCARDED)


class Steering:
    def __init__(
        self, db: Database, jobs: Jobs, deliveries: Deliveries, arrivals: Arrivals, audit: Audit
    ) -> None:
        self._db = db
        self._jobs = jobs
        self._deliveries = deliveries
        self._arrivals = arrivals
        self._audit = audit

    def release(self, job_id: int, actor: str) -> str:
        with self._db.transaction():
            job = self._jobs.get(job_id)
            if job.state != State.HELD:
                raise NodeError(f"job {job_id} is {job.state}; only a held job can be released")
            if not self._has_result(job):
                raise NodeError(f"job {job_id} has no result to release: {job.reason}")
            self._deliveries.start(job, actor=actor, action="released")
        return f"job {job_id} is released and will be sent"

    def discard(self, job_id: int, actor: str) -> str:
        with self._db.transaction():
            job = self._jobs.get(job_id)
            self._jobs.move(job, State.DISCARDED, f"was {job.state}: {job.reason}", actor=actor)
            others = self._jobs.where("batch_id = ?", job.batch_id)
            dead_end = job.state == State.HELD and not self._has_result(job)
            if dead_end and not any(other.state in UNFINISHED for other in others):
                self._arrivals.forget(job.batch_id)  # so that the series can come afresh
        return f"job {job_id} is discarded"

    def retry(self, job_id: int, actor: str) -> str:
        """Go on from the last step that succeeded: send, segment or plan again."""
        with self._db.transaction():
            job = self._jobs.get(job_id)
            if job.state not in RETRIABLE:
                states = ", ".join(RETRIABLE)
                raise NodeError(f"job {job_id} is {job.state}; retry takes one that is {states}")
            if job.folder is None or job.state == State.DISCARDED:
                return self._plan_again(job, actor)
            if self._jobs.outcome(job_id) is None:
                self._jobs.move(
                    job,
                    State.QUEUED,
                    "waiting for a worker",
                    actor=actor,
                    action="retried",
                    attempt=job.attempt + 1,
                    losses=0,
                )
                return f"job {job_id} will be segmented again"
            # The planner confirms it first: its patient or destinations may have changed since.
            self._arrivals.plan_again(job.batch_id)
            if job.state == State.DELIVERED:
                self._deliveries.reset(job_id)
            self._deliveries.start(job, actor=actor, action="retried")
        return f"job {job_id} will be sent again"

    def _has_result(self, job: Job) -> bool:
        outcome = self._jobs.outcome(job.id)
        return bool(outcome and outcome.files)

    def _plan_again(self, job: Job, actor: str) -> str:
        if not any(arrival.path for arrival in self._arrivals.of(job.batch_id)):
            raise NodeError(
                f"the images of job {job.id} have been deleted: send them again, then retry"
            )
        self._db.run("UPDATE jobs SET signature = '' WHERE id = ?", job.id)
        self._arrivals.plan_again(job.batch_id)
        self._audit.record(actor, "retried", "to be planned again", job_id=job.id)
        return f"the images of job {job.id} will be planned again, as a new job"
