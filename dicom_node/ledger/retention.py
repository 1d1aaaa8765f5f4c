"""Deleting the files of finished jobs. Their rows stay in the ledger as the record."""

import json
from collections.abc import Collection

from dicom_node.ledger.database import Database
from dicom_node.ledger.states import UNFINISHED
from dicom_node.ledger.studies import Studies

BATCHES_AT_ONCE = 100


class Retention:
    def __init__(self, db: Database, studies: Studies) -> None:
        self._db = db
        self._studies = studies

    def due(self, *, days: float) -> list[int]:
        """Return some of the batches that finished at least `days` ago.

        A series is kept for as long as a study that it was offered to. What is yet to be compared,
        or to be given to a shadow, gets a day more.
        """
        oldest = self._db.now() - days * 86400
        return self._db.column(
            """SELECT id FROM batches WHERE touched <= ? AND planned = revision AND NOT EXISTS
               (SELECT 1 FROM jobs INDEXED BY jobs_batch WHERE batch_id = batches.id
                AND state IN (SELECT value FROM json_each(?))) AND NOT EXISTS
               (SELECT 1 FROM candidates JOIN batches AS study ON study.id = study_id
                WHERE batch_id = batches.id
                AND (study.touched NOTNULL OR study.planned < study.revision))
               AND (touched <= ? OR id NOT IN (
                   SELECT batch_id FROM jobs WHERE shadow IS NOT NULL
                   UNION ALL SELECT batch_id FROM corrections WHERE is_due)) LIMIT ?""",
            *(oldest, json.dumps(UNFINISHED), oldest - 86400, BATCHES_AT_ONCE),
        )

    def expire(self, *, days: float, only: Collection[int] | None = None) -> int:
        """Move to the trash the files of the batches that are due. Returns how many."""
        with self._db.transaction():
            batches = [each for each in self.due(days=days) if only is None or each in only]
            for batch_id in batches:
                for sql in (
                    "INSERT OR IGNORE INTO trash SELECT path FROM instances"
                    " WHERE batch_id = ? AND path NOTNULL",
                    "INSERT OR IGNORE INTO trash SELECT folder FROM jobs"
                    " WHERE batch_id = ? AND folder NOTNULL",
                    "UPDATE instances SET path = NULL WHERE batch_id = ?",
                    "UPDATE work SET spec = NULL"
                    " WHERE job_id IN (SELECT id FROM jobs WHERE batch_id = ?)",
                    "UPDATE jobs SET folder = NULL, shadow = NULL WHERE batch_id = ?",
                    "DELETE FROM missed"
                    " WHERE series_uid = (SELECT series_uid FROM batches WHERE id = ?1)"
                    " OR study = (SELECT study FROM batches WHERE id = ?1 AND key GLOB 'study *')",
                    "UPDATE batches SET touched = NULL WHERE id = ?",
                ):
                    self._db.run(sql, batch_id)
                self._studies.lose_images(batch_id)
        return len(batches)

    def folders(self) -> set[str]:
        """The job folders that are still needed."""
        return set(self._db.column("SELECT folder FROM jobs WHERE folder NOTNULL"))

    def lose(self, folders: set[str]) -> None:
        """Note results that have vanished from the spool, to be made again if need be."""
        self._db.run(
            """UPDATE jobs SET folder = NULL WHERE folder IN (SELECT value FROM json_each(?))
               AND result NOTNULL AND state NOT IN ('queued', 'running')""",
            json.dumps(list(folders)),
        )

    def trash(self) -> list[str]:
        return self._db.column("SELECT path FROM trash")

    def deleted(self, paths: list[str]) -> None:
        sql = "DELETE FROM trash WHERE path IN (SELECT value FROM json_each(?))"
        self._db.run(sql, json.dumps(paths))
