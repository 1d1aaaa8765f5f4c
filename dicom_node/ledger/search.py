"""Finding what became of a study. Nothing here writes."""

from dataclasses import dataclass

from dicom_node.ledger.batches import Batch, Wait
from dicom_node.ledger.database import Database
from dicom_node.ledger.jobs import Job, Jobs
from dicom_node.ledger.states import State
from dicom_node.planning.candidate import Subject
from dicom_node.planning.planned import SeriesUse

# As a range, a prefix uses the column's index, and no character in it is special.
_NAMED = "id IN ({})".format(
    " UNION ALL ".join(
        f"SELECT {job} FROM {table} WHERE {name} COLLATE NOCASE BETWEEN ? AND ? || char(0x10FFFF)"
        for table, job in (("jobs", "id"), ("aliases", "job_id"))
        for name in ("accession", "patient_id")
    )
)


@dataclass(frozen=True)
class Arriving:
    """A series that has no job yet for its latest images."""

    series_uid: str
    sender: str
    images: int
    received: float


class Search:
    def __init__(self, db: Database, jobs: Jobs) -> None:
        self._db = db
        self._jobs = jobs

    def jobs(
        self,
        *,
        text: str = "",
        state: State | None = None,
        since: float | None = None,
        until: float | None = None,
        before: int | None = None,
        limit: int,
    ) -> list[Job]:
        """The newest first, from the job below `before`.

        `text` is the start of an accession number or patient ID, in either case.
        """
        tests: dict[str, list[object]] = {
            _NAMED: [text or None] * 8,
            "state = ?": [state],
            "created >= ?": [since],
            "created < ?": [until],
            "id < ?": [before],
        }
        asked = {sql: values for sql, values in tests.items() if None not in values}
        page = f"SELECT id FROM jobs WHERE {' AND '.join(asked) or 1} ORDER BY id DESC LIMIT ?"
        parameters = [value for values in asked.values() for value in values]
        return self._jobs.where(f"id IN ({page}) ORDER BY id DESC", *parameters, limit)

    def related(self, job: Job, *, limit: int) -> list[Job]:
        """The other jobs made of the same images, the newest first."""
        others = "batch_id = ? AND id != ? ORDER BY id DESC LIMIT ?"
        return self._jobs.where(others, job.batch_id, job.id, limit)

    def series_of(self, job: Job) -> list[SeriesUse]:
        """For a study's job: what each series was used as, and why no model got the others."""
        if all(use.key == job.job_key for use in job.uses):
            return []
        others = self._jobs.where(
            """study_uid = ? AND patient_id = ? AND state IN ('skipped', 'failed')
               AND model IS NULL ORDER BY id""",
            *(job.study_uid, job.patient_id),
        )
        return job.uses + [
            SeriesUse(key=o.job_key, series_uid=o.series_uid, label=f"job {o.id}", why=o.reason)
            for o in others
        ]

    def last_subject(self, batch: Batch) -> Subject | None:
        """The names that a batch, or else its study, was last known by."""
        batches = "SELECT ?1 UNION SELECT study_id FROM candidates WHERE batch_id = ?1"
        for job in self._jobs.where(f"batch_id IN ({batches}) ORDER BY id DESC LIMIT 1", batch.id):
            return Subject(**{name: getattr(job, name) for name in Subject.model_fields})
        return None

    def waiting_studies(self) -> int:
        """How many studies wait for more series."""
        sql = "SELECT count(*) FROM batches WHERE planned < revision AND wait = ?"
        return self._db.value(sql, Wait.STUDY)

    def arriving(self, *, limit: int) -> list[Arriving]:
        """Live series first, the longest waiting first."""
        rows = self._db.run(
            """SELECT series_uid, max(calling_ae) AS sender, count(DISTINCT sop_uid) AS images,
                      waiting.received
               FROM (SELECT * FROM batches WHERE planned < revision AND wait IN (?, ?)
                     ORDER BY backfill, received LIMIT ?) AS waiting
               JOIN instances ON batch_id = waiting.id
               GROUP BY waiting.id ORDER BY backfill, waiting.received""",
            *(Wait.PAUSE, Wait.QUIET, limit),
        )
        return [Arriving(**row) for row in rows]
