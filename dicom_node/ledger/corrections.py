"""The SEGs that have come, any of which may be a person's correction of a result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dicom_node.ledger.agreements import Agreements, Comparison
from dicom_node.ledger.audit import NODE, Audit
from dicom_node.ledger.batches import Batch
from dicom_node.ledger.database import Database
from dicom_node.ledger.jobs import Job, Jobs
from dicom_node.logs import printable
from dicom_node.planning.comparison import CorrectionAnswer, KeptResult


@dataclass(frozen=True)
class ReceivedSeg:
    """The columns of the `corrections` table that come from the object. `formats/` has more."""

    checksum: str
    path: str
    sop_uid: str
    study_uid: str
    patient_id: str
    made: str


@dataclass(frozen=True)
class Correction(ReceivedSeg):
    id: int
    batch_id: int
    received: float
    is_due: int
    state: str
    reason: str
    job_id: int | None


@dataclass(frozen=True)
class Corrections:
    _db: Database
    _jobs: Jobs
    _agreements: Agreements
    _audit: Audit

    def notice(self, batch: Batch, segs: Sequence[ReceivedSeg]) -> None:
        """Enter SEGs to be compared.

        One that has come before is compared again, in case its result has come since.
        """
        for seg in segs:
            self._db.run(
                f"""INSERT INTO corrections (batch_id, received, {", ".join(vars(seg))})
                    VALUES (?, ?{", ?" * len(vars(seg))})
                    ON CONFLICT DO UPDATE SET path = excluded.path, batch_id = excluded.batch_id,
                    is_due = is_due + 1 WHERE path != excluded.path""",
                *(batch.id, batch.received, *vars(seg).values()),
            )

    def next_due(self) -> Correction | None:
        """Return a SEG that waits to be compared, and whose study has no result in the making."""
        rows = self._db.run(
            """SELECT corrections.* FROM corrections INDEXED BY corrections_due
               JOIN batches AS own ON own.id = batch_id WHERE is_due
               AND NOT EXISTS (SELECT 1 FROM batches INDEXED BY batches_study
                   WHERE study = own.study AND touched IS NOT NULL AND planned < revision)
               AND NOT EXISTS (SELECT 1 FROM jobs INDEXED BY jobs_study
                   WHERE jobs.study_uid = corrections.study_uid
                   AND jobs.state IN ('queued', 'running'))
               LIMIT 1"""
        )
        return Correction(**rows[0]) if rows else None

    def jobs_of(self, correction: Correction) -> list[Job]:
        """The jobs of its patient and study that have a result, the oldest first."""
        same = "study_uid = ? AND +patient_id = ? AND result NOTNULL ORDER BY id"
        return self._jobs.where(same, correction.study_uid, correction.patient_id)

    def enter(
        self, correction: Correction, results: Sequence[KeptResult], answer: CorrectionAnswer
    ) -> None:
        """Record how a SEG compared with the results of its study.

        A SEG that was matched before stays matched if the masks are gone, unless it turns out that
        no person made it.
        """
        with self._db.transaction():
            sql = "UPDATE corrections SET is_due = is_due - ? WHERE id = ?"
            self._db.run(sql, correction.is_due, correction.id)
            job_id = None
            for at, segments in sorted(answer.agreements.items()):
                result = results[at]
                found = Comparison(result.model, result.is_shadow, correction.id, list(segments))
                self._agreements.enter(self._jobs.get(result.job_id), found)
                if not result.is_shadow:
                    job_id, scores = result.job_id, "; ".join(map(str, segments))
            if answer.state == "ignored":
                self._agreements.withdraw(correction.id)
            if answer.state == "ignored" or (job_id is None and correction.job_id is None):
                self._conclude(correction, answer.state, f"no correction: {answer.reason}")
            elif job_id not in (None, correction.job_id):
                self._conclude(correction, answer.state, f"a correction of job {job_id}", job_id)
                detail = f"by correction {correction.id}: {scores}"
                self._audit.record(NODE, "corrected", detail, job_id=job_id)
            if answer.restored:
                self._jobs.compare_again(correction.study_uid)

    def get(self, correction_id: int) -> Correction:
        (row,) = self._db.run("SELECT * FROM corrections WHERE id = ?", correction_id)
        return Correction(**row)

    def each(self, *, also_ignored: bool = False) -> Iterator[Correction]:
        """Yield the corrections, the oldest first."""
        sql = "SELECT * FROM corrections WHERE ? OR state != 'ignored' ORDER BY id"
        return (Correction(**row) for row in self._db.run(sql, also_ignored))

    def corrected_jobs(self) -> list[Job]:
        return self._jobs.where("id IN (SELECT job_id FROM corrections) ORDER BY id")

    def released_jobs(self) -> list[Job]:
        """Return the jobs that a person released, except those whose images have a correction."""
        return self._jobs.where(
            """verdict = 'released' AND state IN ('sending', 'delivered') AND superseded_by IS NULL
               AND id NOT IN (SELECT job_id FROM agreements WHERE correction_id NOTNULL)
               ORDER BY id"""
        )

    def _conclude(
        self, correction: Correction, state: str, reason: str, job_id: int | None = None
    ) -> None:
        """Store the verdict on a SEG, and add it to the reason of the SEG's own skipped job."""
        self._db.run(
            "UPDATE corrections SET state = ?, reason = ?, job_id = ? WHERE id = ?",
            *(state, printable(reason), job_id, correction.id),
        )
        for job in self._jobs.where("batch_id = ? AND +state = 'skipped'", correction.batch_id):
            self._jobs.explain(job.id, f"{job.decision}; {reason}")
