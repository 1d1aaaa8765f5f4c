"""Finding what became of a study. Nothing here writes."""

from dataclasses import dataclass

from dicom_node.ledger.database import Database
from dicom_node.ledger.jobs import Job, Jobs
from dicom_node.ledger.states import State

# As a range, a prefix uses the column's index, and no character in it is special.
_STARTING = "SELECT id FROM jobs WHERE {} COLLATE NOCASE BETWEEN ? AND ? || char(0x10FFFF)"
_NAMED = f"id IN ({_STARTING.format('accession')} UNION ALL {_STARTING.format('patient_id')})"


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
            _NAMED: [text or None] * 4,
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

    def arriving(self, *, limit: int) -> list[Arriving]:
        """Live series first, the longest waiting first."""
        rows = self._db.run(
            """SELECT series_uid, max(calling_ae) AS sender, count(DISTINCT sop_uid) AS images,
                      waiting.received
               FROM (SELECT * FROM batches WHERE planned < revision
                     ORDER BY backfill, received LIMIT ?) AS waiting
               JOIN instances ON batch_id = waiting.id
               GROUP BY waiting.id ORDER BY backfill, waiting.received""",
            limit,
        )
        return [Arriving(**row) for row in rows]
