"""The candidates that each series offers its study, kept so that no header is read twice."""

from collections.abc import Sequence

from dicom_node.ledger.batches import MEMBERS, STUDY, Batch, Batches, Wait
from dicom_node.ledger.database import Database
from dicom_node.planning.candidate import Candidate


class Studies:
    def __init__(self, db: Database, batches: Batches) -> None:
        self._db = db
        self._batches = batches

    def offer(self, series: Batch, candidates: Sequence[Candidate]) -> None:
        """Replace the candidates of a series.

        The study starts to wait again only if their images have changed.
        """
        sql = "DELETE FROM candidates WHERE batch_id = ? RETURNING candidate"
        before = set(map(_images, _parsed(self._db.column(sql, series.id))))
        for candidate in candidates:
            is_new = _images(candidate) not in before
            study_id = self._batches.add_to(
                f"{STUDY}{candidate.study}",
                series_uid="",
                study=str(candidate.study),
                wait=Wait.STUDY if is_new else Wait(min(series.wait, Wait.NOTHING)),
                backfill=series.backfill,
                time=series.received,
            )
            stored = candidate.model_dump_json()
            self._db.insert("candidates", batch_id=series.id, study_id=study_id, candidate=stored)

    def lose_images(self, series_id: int) -> None:
        """Note that a series' files are gone.

        Its study still lists the series, so that the rest can't be taken for the whole study.
        """
        self._db.run(
            """UPDATE candidates SET candidate = json_set(candidate, '$.source.frames', json('[]'))
               WHERE batch_id = ?""",
            series_id,
        )

    def candidates(self, study: Batch) -> list[Candidate]:
        sql = "SELECT candidate FROM candidates WHERE study_id = ? ORDER BY batch_id, rowid"
        return _parsed(self._db.column(sql, study.id))

    def is_ready(self, study: Batch, routing: str) -> bool:
        """Whether all of a study's series have been planned by these routes.

        Any that were planned by other routes are marked to be planned again.
        """
        wait = Wait(min(study.wait, Wait.NOTHING))
        stale = f"""{MEMBERS} AND touched IS NOT NULL AND routing != ?
                    AND (planned = revision OR wait < ?)"""
        if self._db.value(f"SELECT 1 FROM batches WHERE {stale}", study.id, routing, wait):
            self._batches.unplan(stale, study.id, routing, wait, wait=wait)
        return not self._db.value(
            """SELECT 1 FROM batches WHERE planned < revision AND id != ?1 AND id IN (
                    SELECT id FROM batches WHERE study = ?2 AND touched IS NOT NULL
                    UNION ALL SELECT batch_id FROM candidates WHERE study_id = ?1)""",
            *(study.id, study.study),
        )


def _parsed(stored: Sequence[str]) -> list[Candidate]:
    return [Candidate.model_validate_json(text) for text in stored]


def _images(candidate: Candidate) -> tuple[object, ...]:
    return candidate.study, candidate.source.key, candidate.checksum, bool(candidate.source.frames)
