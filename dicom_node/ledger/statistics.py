"""Counts for charts and metrics. Nothing here writes, or names a patient."""

from dataclasses import dataclass

from dicom_node.ledger.batches import Wait
from dicom_node.ledger.database import Database
from dicom_node.ledger.states import UNFINISHED

_UNFINISHED = f"state IN {tuple(state.value for state in UNFINISHED)}"


@dataclass(frozen=True)
class Holds:
    """Of the jobs that a model ran, how many were ever held, and how many of those it doubted."""

    jobs: int = 0
    held: int = 0
    doubtful: int = 0


class Statistics:
    def __init__(self, db: Database) -> None:
        self._db = db

    def holds(self, model: str, *, since: float, seconds: float) -> dict[str, dict[int, Holds]]:
        """By scanner, then by period: period 0 is the `seconds` that start at `since`."""
        rows = self._db.run(
            """SELECT scanner, CAST((created - ?2) / ?3 AS INTEGER) AS period, count(*),
                      sum(EXISTS (SELECT 1 FROM events INDEXED BY events_held
                                  WHERE job_id = jobs.id AND action = 'held')),
                      sum(doubtful)
               FROM jobs INDEXED BY jobs_drift
               WHERE model = ?1 AND created >= ?2 AND doubtful IS NOT NULL
               GROUP BY scanner, period""",
            *(model, since, seconds),
        )
        found: dict[str, dict[int, Holds]] = {}
        for scanner, period, *counts in rows:
            found.setdefault(scanner, {})[period] = Holds(*counts)
        return found

    def images(self) -> int:
        """How many objects were ever received. Their rows are never deleted."""
        return self._db.value("SELECT max(id) FROM instances") or 0

    def arriving(self) -> int:
        """How many series wait for their quiet time."""
        sql = "SELECT count(*) FROM batches WHERE planned < revision AND wait IN (?, ?)"
        return self._db.value(sql, Wait.PAUSE, Wait.QUIET)

    def doubted(self) -> int:
        return self._db.value(
            """SELECT count(*) FROM jobs INDEXED BY jobs_drift
               WHERE doubtful IS NOT NULL AND doubtful"""
        )

    def waiting_for_peers(self) -> dict[str, int]:
        """How many unfinished jobs each destination has yet to get the result of."""
        rows = self._db.run(
            f"""SELECT peer, count(*) FROM jobs JOIN deliveries ON job_id = jobs.id
                WHERE jobs.{_UNFINISHED} AND deliveries.state NOT IN ('delivered', 'dropped')
                GROUP BY peer"""
        )
        return dict(map(tuple, rows))

    def unfinished_by_model(self) -> dict[str, int]:
        sql = f"SELECT model, count(*) FROM jobs WHERE {_UNFINISHED} GROUP BY model"
        return dict(map(tuple, self._db.run(sql)))

    def waiting(self, *, backfill: bool) -> int:
        """How many live, or backfill, jobs are queued or running."""
        sql = "SELECT count(*) FROM jobs WHERE state IN ('queued', 'running') AND backfill = ?"
        return self._db.value(sql, backfill)
