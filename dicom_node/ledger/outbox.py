"""Whether a result may be sent, and where. The result, policy and history meet only here."""

from dataclasses import dataclass

from dicom_node import holds
from dicom_node.holds import Holds
from dicom_node.ledger.audit import NODE
from dicom_node.ledger.database import Database
from dicom_node.ledger.deliveries import Deliveries, Delivery
from dicom_node.ledger.history import History
from dicom_node.ledger.jobs import Job, Jobs
from dicom_node.ledger.states import State


@dataclass(frozen=True)
class Outbox:
    _db: Database
    _jobs: Jobs
    _deliveries: Deliveries
    _history: History

    def holds(self, job: Job) -> Holds:
        """Return the holds that keep a job's result from being sent now."""
        outcome, spec = self._jobs.outcome(job.id), self._jobs.spec(job.id)
        if outcome is None:
            return ()
        # A discard from format 1 knows its stack, but not its images.
        images = [key for s in (spec.sources if spec else ()) for key in (s.images, s.key)]
        earlier = [] if job.migrated else self._history.sent_by_format_1(job.job_key, job.model)
        # Format 1 kept nothing by which to tell whether two results have the same pixels.
        may_repeat = job.frames in earlier
        return holds.before_sending(
            outcome.holds,
            review=job.review,
            corrected=job.corrected,
            discarded=self._history.is_discarded(job, images),
            sent_before=may_repeat or self._history.was_sent_otherwise(job, outcome.seg_uids),
            released=self._history.released_codes(job),
        )

    def settle(self, job_id: int, *, actor: str = NODE, action: str | None = None) -> None:
        """Move a job that has a result to its proper state: held, sending or delivered.

        Call it in a transaction. If the result's files are gone, they are made again.
        """
        job = self._jobs.get(job_id)
        if not (peers := self._deliveries.outstanding(job_id)):
            state, reason = State.DELIVERED, self._deliveries.stored_by(job_id)
        elif job.folder is None:
            self._jobs.queue(job, "its result is made again", actor=actor, action=action)
            return
        elif held := self.holds(job):
            state, reason = State.HELD, str(holds.described(held))
        elif self._deliveries.start(job_id) or action:
            state, reason = State.SENDING, f"on its way to {', '.join(peers)}"
        else:
            return
        if action or (state != job.state or (state != State.DELIVERED and reason != job.reason)):
            self._jobs.move(job, state, reason, actor=actor, action=action)

    def offer(self, delivery: Delivery, routing: str) -> bool:
        """Note that bytes are about to leave.

        Returns False if the result must no longer be sent.
        """
        with self._db.transaction():
            if not self._deliveries.is_sendable(delivery, routing):
                return False
            job, outcome = self._jobs.get(delivery.job_id), self._jobs.outcome(delivery.job_id)
            if outcome is None or self.holds(job):
                self.settle(job.id)
                return False
            self._history.offered(job, delivery.peer, outcome.seg_uids)
            return True
