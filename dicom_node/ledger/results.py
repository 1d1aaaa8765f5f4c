"""Entering a finished result, unless it turns out to be one that the ledger has already."""

from dataclasses import dataclass

from dicom_node.ledger.audit import NODE, Audit
from dicom_node.ledger.database import Database
from dicom_node.ledger.deliveries import Deliveries
from dicom_node.ledger.history import History
from dicom_node.ledger.jobs import Job, Jobs
from dicom_node.ledger.outbox import Outbox
from dicom_node.ledger.states import State
from dicom_node.planning.outcome import Outcome


@dataclass(frozen=True)
class Results:
    _db: Database
    _jobs: Jobs
    _deliveries: Deliveries
    _outbox: Outbox
    _history: History
    _audit: Audit

    def enter(self, job: Job, outcome: Outcome) -> None:
        """Store a job's result, or merge the job with a duplicate.

        Call it in the transaction that read `job`.
        """
        if job.result is None and (duplicate := self._duplicate(job, outcome)):
            self._merge(job, outcome, into=duplicate)
            return
        self._jobs.set_outcome(job, outcome)
        self._outbox.settle(job.id)

    def _duplicate(self, job: Job, outcome: Outcome) -> Job | None:
        """Find an earlier job with this result that has the same files, or must not be replaced.

        Only a worker can tell that images in another transfer syntax have the same pixels, or
        that a further series of a study is of no use.
        """
        same = "batch_id = ? AND result = ? AND model = ? ORDER BY id DESC"
        for duplicate in self._jobs.where(same, job.batch_id, outcome.key, job.model):
            own = self._jobs.outcome(duplicate.id)
            is_identical = own and own.files == outcome.files
            if (
                is_identical
                or duplicate.state == State.DISCARDED
                or self._history.at_peers(duplicate)
            ):
                return duplicate
        return None

    def _merge(self, job: Job, outcome: Outcome, *, into: Job) -> None:
        """Hand this job's plan and timeline to the earlier job, and delete this one."""
        spec, own = self._jobs.spec(job.id), self._jobs.outcome(into.id)
        assert spec and own
        taken = ("signature", "checksum", "series", "review", "corrected", "decision", "shadow")
        self._jobs.update(into.id, **{column: getattr(job, column) for column in taken})
        self._jobs.set_spec(into, spec)
        uses = outcome.model_dump(include={"inputs", "left_out"})
        uses["holds"] = tuple(dict.fromkeys(own.holds + outcome.holds))  # such as a later break
        self._jobs.set_outcome(self._jobs.get(into.id), own.model_copy(update=uses))
        self._deliveries.set_destinations(into.id, self._deliveries.outstanding(job.id))
        self._delete(job, successor=into)
        unwanted = job.folder
        if own.files == outcome.files:  # the earlier copy may be gone, or damaged
            self._db.run("DELETE FROM attempts WHERE job_id = ?", into.id)
            self._jobs.update(into.id, folder=job.folder, attempt=job.attempt)
            unwanted = into.folder
        if unwanted:
            self._db.insert("trash", path=unwanted)
        self._audit.record(NODE, "unchanged", "the new images give the same result", job_id=into.id)
        if into.state != State.DISCARDED:
            self._outbox.settle(into.id)

    def _delete(self, job: Job, *, successor: Job) -> None:
        for table in ("events", "history"):
            self._db.run(f"UPDATE {table} SET job_id = ? WHERE job_id = ?", successor.id, job.id)
        for table in ("attempts", "deliveries", "aliases", "work"):
            self._db.run(f"DELETE FROM {table} WHERE job_id = ?", job.id)
        self._db.run(
            """UPDATE jobs SET superseded_by = nullif(?, id)
               WHERE batch_id = ? AND superseded_by = ?""",
            *(successor.id, job.batch_id, job.id),
        )
        self._db.run("DELETE FROM jobs WHERE id = ?", job.id)
