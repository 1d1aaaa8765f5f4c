"""Finding what became of a study. Nothing here writes."""

from dataclasses import dataclass
from itertools import takewhile

from dicom_node.ledger.batches import STUDY, Batch, Wait
from dicom_node.ledger.database import Database
from dicom_node.ledger.jobs import Job, Jobs
from dicom_node.ledger.patterns import in_any_case
from dicom_node.ledger.states import State
from dicom_node.planning.candidate import Subject
from dicom_node.planning.planned import SeriesUse


def _named(columns: tuple[str, ...], test: str) -> str:
    """SQL for the jobs of which one of these columns passes `test`, under any of their names."""
    selects = (
        f"SELECT {job} FROM {table} WHERE {test.format(column)}"
        for table, job in (("jobs", "id"), ("aliases", "job_id"))
        for column in columns
    )
    return f"id IN ({' UNION ALL '.join(selects)})"


# The range, which covers the start that is ASCII, lets the column's index be used.
_STARTS = _named(
    ("accession", "patient_id"),
    "{0} COLLATE NOCASE BETWEEN ? AND ? || char(0x10FFFF) AND {0} GLOB ?",
)
_IS = "{0} = ? COLLATE NOCASE AND {0} = ?"
_PATIENT, _ACCESSION = _named(("patient_id",), _IS), _named(("accession",), _IS)


@dataclass(frozen=True)
class Arriving:
    """A series that has no job yet for its latest images."""

    series_uid: str
    sender: str
    images: int
    received: float
    path: str | None  # of its latest image
    is_whole: bool  # whether it only waits for other series of its study


class Search:
    def __init__(self, db: Database, jobs: Jobs) -> None:
        self._db = db
        self._jobs = jobs

    def jobs(
        self,
        *,
        text: str = "",
        patient: str = "",
        accession: str = "",
        state: State | None = None,
        since: float | None = None,
        until: float | None = None,
        before: int | None = None,
        limit: int,
    ) -> list[Job]:
        """Return the matching jobs whose IDs are below `before`, the newest first.

        `text` is the start of an accession number or patient ID, in either case. `patient`
        and `accession` are exact.
        """
        start = "".join(takewhile(str.isascii, text))
        start = start if start == text else start[:-1]  # an accent may follow its letter
        tests: dict[str, list[object]] = {
            _STARTS: [start, start, f"{in_any_case(text)}*" if text else None] * 4,
            _PATIENT: [patient or None] * 4,
            _ACCESSION: [accession or None] * 4,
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

    def held(self) -> list[int]:
        """The numbers of the held jobs, the oldest first."""
        return self._db.column("SELECT id FROM jobs WHERE state = 'held' ORDER BY id")

    def oldest_held(self, limit: int) -> list[Job]:
        return self._jobs.where("state = 'held' ORDER BY id LIMIT ?", limit)

    def of_study(self, job: Job) -> list[Job]:
        """The job and all others of its study, under any patient, the oldest first."""
        same = "id = ? OR batch_id = ? OR (study_uid = ? AND study_uid != '') ORDER BY id"
        return self._jobs.where(same, job.id, job.batch_id, job.study_uid)

    def kept_images(self, job: Job, *, limit: int) -> list[str]:
        """The paths of the latest images of a job's series that the spool still has."""
        return self._db.column(
            """SELECT path FROM batches JOIN instances ON batch_id = batches.id
               WHERE batches.id = ? AND touched NOTNULL AND path NOTNULL
               ORDER BY instances.id DESC LIMIT ?""",
            *(job.batch_id, limit),
        )

    def has_new_images(self, job: Job) -> bool:
        """Whether images have come that may replace the job, and are yet to be planned."""
        return bool(
            self._db.value(
                """SELECT 1 FROM batches AS own JOIN batches AS news
                   ON news.id = own.id OR (own.key GLOB ?3 AND news.study = own.study)
                   WHERE own.id = ?1 AND news.planned < news.revision AND news.wait >= ?2""",
                *(job.batch_id, Wait.PAUSE, f"{STUDY}*"),
            )
        )

    def series_of(self, job: Job) -> list[SeriesUse]:
        """Say what each series of a study's job was used as, and why no model got the others."""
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
        """Return the identifiers of the latest job of a batch, or of the study that it is in."""
        batches = "SELECT ?1 UNION SELECT study_id FROM candidates WHERE batch_id = ?1"
        for job in self._jobs.where(f"batch_id IN ({batches}) ORDER BY id DESC LIMIT 1", batch.id):
            return Subject(**{name: getattr(job, name) for name in Subject.model_fields})
        return None

    def waiting_studies(self) -> int:
        """How many studies wait for more series."""
        sql = "SELECT count(*) FROM batches WHERE planned < revision AND wait = ?"
        return self._db.value(sql, Wait.STUDY)

    def arriving(self, *, limit: int) -> list[Arriving]:
        """Return the series that have no job yet: live ones first, the longest waiting first.

        Some are whole, and only wait for the rest of their study.
        """
        rows = self._db.run(
            """SELECT series_uid, max(calling_ae) AS sender, count(DISTINCT sop_uid) AS images,
                      waiting.received, planned = revision AS is_whole,
                      (SELECT path FROM instances WHERE batch_id = waiting.id
                       ORDER BY id DESC LIMIT 1) AS path
               FROM (SELECT * FROM batches WHERE id IN (
                         SELECT id FROM batches WHERE planned < revision AND wait IN (?, ?)
                         UNION SELECT batch_id FROM candidates JOIN batches ON id = study_id
                               WHERE planned < revision AND wait = ?)
                     ORDER BY backfill, received LIMIT ?) AS waiting
               JOIN instances ON batch_id = waiting.id
               GROUP BY waiting.id ORDER BY backfill, waiting.received""",
            *(Wait.PAUSE, Wait.QUIET, Wait.STUDY, limit),
        )
        return [Arriving(**row) for row in rows]
