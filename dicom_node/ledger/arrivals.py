"""The objects received, those that never came whole, and those that have been corrected since."""

from collections.abc import Mapping
from dataclasses import dataclass

from dicom_node.ledger.batches import Batch, Batches, Wait
from dicom_node.ledger.database import Database
from dicom_node.ledger.history import History


@dataclass(frozen=True)
class Arrival:
    """A row of the `instances` table. `path` is None once its file has been deleted."""

    sop_uid: str
    path: str | None
    calling_ae: str
    called_ae: str
    received: float
    is_slice: bool = False
    details: str | None = None
    checksum: str | None = None
    moved_by: int | None = None
    id: int | None = None


class Arrivals:
    def __init__(self, db: Database, batches: Batches, history: History) -> None:
        self._history = history
        self._db = db
        self._batches = batches

    def add(
        self, arrival: Arrival, *, series_uid: str, study_uid: str, study: str, wait: Wait
    ) -> None:
        """Enter an object, which leaves its batch unplanned. One with no series is a batch alone.

        The row is not flushed: the file is, and the node enters at its start any that it finds.
        """
        with self._db.unflushed():
            earlier = self._db.run(
                """SELECT details, batch_id, study
                   FROM instances JOIN batches ON batches.id = batch_id
                   WHERE sop_uid = ? AND path IS NOT NULL ORDER BY instances.id DESC LIMIT 1""",
                arrival.sop_uid,
            )
            batch_id = self._batches.add_to(
                f"series {series_uid}" if series_uid else f"object {arrival.sop_uid}",
                series_uid=series_uid,
                study=study,
                wait=wait,
                backfill=self._batches.is_backfill(study_uid),
                time=arrival.received,
            )
            copy = self._db.insert("instances", batch_id=batch_id, **vars(arrival))
            self._db.run(
                "DELETE FROM missed WHERE sop_uid IN (?, ?)", arrival.sop_uid, _after(series_uid)
            )
            for details, old_batch_id, old_study in earlier:
                if details and details != arrival.details:
                    self._correct(details, old_study, by=copy, batch_id=batch_id)
                if old_batch_id != batch_id:
                    self._move(arrival.sop_uid, old_batch_id, by=copy, wait=wait)

    def _correct(self, details: str, study: str, *, by: int, batch_id: int) -> None:
        """Whatever else has these details may be wrong too, so it must be looked at again."""
        self._db.run("REPLACE INTO corrections VALUES (?, ?)", details, by)
        others = "study = ? AND touched IS NOT NULL AND id != ?"
        self._batches.unplan(others, study, batch_id, wait=Wait.NOTHING)

    def _move(self, sop_uid: str, batch_id: int, *, by: int, wait: Wait) -> None:
        first = """SELECT series_uid FROM batches WHERE id = ?1 AND NOT EXISTS
                   (SELECT 1 FROM instances WHERE batch_id = ?1 AND moved_by NOTNULL)"""
        for series_uid in self._db.column(first, batch_id):  # or a lost ledger would not know
            self._history.missed(series_uid, _after(series_uid))
        own = "sop_uid = ? AND batch_id = ? AND path IS NOT NULL"
        self._db.run(f"INSERT INTO trash SELECT path FROM instances WHERE {own}", sop_uid, batch_id)
        self._db.run(
            f"UPDATE instances SET path = NULL, moved_by = ? WHERE {own}", by, sop_uid, batch_id
        )
        self._batches.plan_again(batch_id, wait)

    def miss(self, sop_uid: str, series_uid: str, study: str = "") -> None:
        """Note an object that broke off or was refused, unless its series has an earlier copy."""
        with self._db.transaction():
            if self.miss_again(sop_uid, series_uid, study):
                self._history.missed(series_uid, sop_uid, study)

    def miss_again(self, sop_uid: str, series_uid: str, study: str = "") -> bool:
        """As `miss`, for one that the history has already. Returns whether it is still missing."""
        with self._db.transaction():
            if is_missing := self._db.run(
                """REPLACE INTO missed SELECT ?1, ?2, ?3 WHERE NOT EXISTS
                   (SELECT 1 FROM instances JOIN batches ON batches.id = batch_id
                    WHERE sop_uid = ?1 AND path IS NOT NULL AND series_uid = ?2) RETURNING 1""",
                *(sop_uid, series_uid, study),
            ):
                keys = f"series {series_uid}", f"study {study}"
                self._batches.unplan("key IN (?, ?)", *keys, wait=Wait.QUIET)
        return bool(is_missing)

    def interrupt(self, series_uid: str) -> None:
        """Note that an association broke off in this series. Its next image clears that."""
        self.miss(_after(series_uid), series_uid)

    def missed(self, batch: Batch) -> tuple[int, bool]:
        """How many of a series' objects were missed, and whether it was interrupted."""
        uids = self._db.column("SELECT sop_uid FROM missed WHERE series_uid = ?", batch.series_uid)
        interrupted = _after(batch.series_uid) in uids
        return len(uids) - interrupted, interrupted

    def missed_series(self, study: Batch) -> int:
        """How many series of a study were begun, and have not one image here."""
        return self._db.value(
            """SELECT count(DISTINCT series_uid) FROM missed WHERE study = ? AND NOT EXISTS
               (SELECT 1 FROM batches WHERE key = 'series ' || missed.series_uid)""",
            study.study,
        )

    def last_slice_from(self, calling_ae: str) -> list[tuple[str, str]]:
        """The series and the path of this sender's latest slice, if its series is arriving."""
        rows = self._db.run(
            """SELECT series_uid, path FROM batches JOIN instances ON batch_id = batches.id
               WHERE planned < revision AND wait = ?
               AND is_slice AND calling_ae = ? AND path NOTNULL
               ORDER BY instances.id DESC LIMIT 1""",
            *(Wait.QUIET, calling_ae),
        )
        return [(series_uid, path) for series_uid, path in rows]

    def of(self, batch_id: int) -> list[Arrival]:
        """The oldest first."""
        columns = ", ".join(Arrival.__dataclass_fields__)
        sql = f"SELECT {columns} FROM instances WHERE batch_id = ? ORDER BY id"
        return [Arrival(**row) for row in self._db.run(sql, batch_id)]

    def corrected_at(self, details: str | None) -> int:
        """The ID of the latest arrival that corrected these details, or 0."""
        return self._db.value("SELECT instance_id FROM corrections WHERE details = ?", details) or 0

    def describe(self, batch: Batch, study: str, learnt: Mapping[int, tuple[str, str]]) -> None:
        """Keep the details and the checksum that planning has read from each of these files."""
        with self._db.unflushed():
            self._db.run(
                "UPDATE batches SET study = ? WHERE id = ? AND study = ''", study, batch.id
            )
            for arrival_id, values in learnt.items():
                sql = "UPDATE instances SET details = ?, checksum = ? WHERE id = ?"
                self._db.run(sql, *values, arrival_id)

    def paths(self) -> set[str]:
        return set(self._db.column("SELECT path FROM instances WHERE path IS NOT NULL"))

    def forget(self, batch_id: int) -> None:
        """Let go of a series' images, unless more have come since it was planned."""
        settled = "SELECT series_uid FROM batches WHERE id = ? AND (planned = revision OR wait < ?)"
        for series_uid in self._db.column(settled, batch_id, Wait.PAUSE):
            self._db.run("DELETE FROM missed WHERE series_uid = ?", series_uid)
            sql = "DELETE FROM instances WHERE batch_id = ? RETURNING path"
            for path in filter(None, self._db.column(sql, batch_id)):
                self._db.insert("trash", path=path)
            self._batches.plan_again(batch_id)


def _after(series_uid: str) -> str:
    """Stands for the UID of whichever image would have come next."""
    return f"after {series_uid}"
