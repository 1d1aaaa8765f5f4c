"""What a person can do to a job. Each method says what happens next, or raises NodeError."""

from dataclasses import dataclass

from dicom_node import holds
from dicom_node.errors import NodeError
from dicom_node.ledger.arrivals import Arrivals
from dicom_node.ledger.audit import Audit
from dicom_node.ledger.batches import Batches
from dicom_node.ledger.database import Database
from dicom_node.ledger.deliveries import Deliveries
from dicom_node.ledger.history import History
from dicom_node.ledger.jobs import Job, Jobs
from dicom_node.ledger.outbox import Outbox
from dicom_node.ledger.states import UNFINISHED, State

RETRIABLE = (State.FAILED, State.SENDING, State.DELIVERED, State.SKIPPED, State.DISCARDED)


@dataclass(frozen=True)
class Actions:
    _db: Database
    _batches: Batches
    _arrivals: Arrivals
    _jobs: Jobs
    _deliveries: Deliveries
    _outbox: Outbox
    _history: History
    _audit: Audit

    def release(self, job_id: int, actor: str) -> str:
        with self._db.transaction():
            job = self._jobs.get(job_id)
            if job.state != State.HELD:
                raise NodeError(f"job {job_id} is {job.state}; only a held job can be released")
            if job.result is None:
                raise NodeError(f"job {job_id} has no result to release: {job.reason}")
            self._jobs.update(job_id, verdict="released")
            self._release(job, actor, "released")
        return f"job {job_id} is released and will be sent"

    def discard(self, job_id: int, actor: str) -> str:
        with self._db.transaction():
            job = self._jobs.get(job_id)
            if job.state not in UNFINISHED:
                raise NodeError(f"job {job_id} is {job.state}, and cannot be discarded")
            reason = self._history.with_peers_holding(job, f"was {job.state}: {job.reason}")
            self._jobs.move(job, State.DISCARDED, reason, actor=actor, verdict="discarded")
            if spec := self._jobs.spec(job_id):
                self._history.discarded(job, [source.images for source in spec.sources])
            elif job.state != State.HELD:
                self._history.discarded(job, [job.job_key] if job.model else [])
            elif not self._has_unfinished(job.batch_id):
                self._jobs.update(job_id, signature="")
                self._arrivals.forget(job.batch_id)  # so that the series can come afresh
        return f"job {job_id} is discarded"

    def retry(self, job_id: int, actor: str) -> str:
        """Go on from the last step that succeeded: send, segment or plan again."""
        with self._db.transaction():
            job = self._jobs.get(job_id)
            if job.state not in RETRIABLE:
                states = ", ".join(RETRIABLE)
                raise NodeError(f"job {job_id} is {job.state}; retry takes one that is {states}")
            spec = self._jobs.spec(job_id)
            if job.result and job.folder:
                return self._send_again(job, actor)
            if spec is None and job.result is None:
                return self._plan_again(job, actor)
            if spec is None or (job.result and not spec.has_images):
                raise _images_deleted(job)
            self._batches.plan_again(job.batch_id)
            self._deliveries.reset(job_id, also_delivered=job.state == State.DELIVERED)
            self._jobs.queue(job, "waiting for a worker", actor=actor, action="retried")
        return f"job {job_id} will be segmented again"

    def _release(self, job: Job, actor: str, action: str) -> None:
        """Record a release, and have the batch planned again before anything is sent.

        Its patient or route may have changed while the job was held.
        """
        self._history.released(job, [hold.code for hold in self._outbox.holds(job)])
        self._batches.plan_again(job.batch_id)
        self._outbox.settle(job.id, actor=actor, action=action)

    def _send_again(self, job: Job, actor: str) -> str:
        self._deliveries.reset(job.id, also_delivered=job.state == State.DELIVERED)
        if job.state == State.DELIVERED:
            self._release(job, actor, "retried")
            return f"job {job.id} will be sent again"
        self._batches.plan_again(job.batch_id)
        if job.state == State.DISCARDED:
            reason = holds.described(self._outbox.holds(job)) or "it was discarded"
            self._jobs.move(job, State.HELD, reason, actor=actor, action="retried")
        else:
            self._outbox.settle(job.id, actor=actor, action="retried")
        is_held = self._jobs.get(job.id).state == State.HELD
        return f"job {job.id} " + (
            "is held until it is released" if is_held else "will be sent again"
        )

    def _plan_again(self, job: Job, actor: str) -> str:
        if job.state != State.FAILED and not any(a.path for a in self._arrivals.of(job.batch_id)):
            raise _images_deleted(job)
        self._jobs.update(job.id, signature="", migrated=False)
        self._batches.plan_again(job.batch_id)
        self._audit.record(actor, "retried", "to be planned again", job_id=job.id)
        return f"the images of job {job.id} will be planned again, as a new job"

    def _has_unfinished(self, batch_id: int) -> bool:
        return any(job.state in UNFINISHED for job in self._jobs.of_batch(batch_id))


def _images_deleted(job: Job) -> NodeError:
    return NodeError(f"the images of job {job.id} have been deleted: send them again, then retry")
