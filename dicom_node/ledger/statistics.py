"""Counts for charts and metrics. Nothing here writes, or names a patient."""

from dicom_node.ledger.batches import Wait
from dicom_node.ledger.database import Database
from dicom_node.ledger.states import UNFINISHED

_UNFINISHED = f"state IN {tuple(state.value for state in UNFINISHED)}"


class Statistics:
    def __init__(self, db: Database) -> None:
        self._db = db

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
