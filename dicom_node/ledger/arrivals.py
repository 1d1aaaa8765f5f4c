"""The objects received, those that never came whole, and those that have been corrected since."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from dicom_node.ledger.batches import Batch, Batches, Wait
from dicom_node.ledger.database import Database
from dicom_node.ledger.history import History
from dicom_node.ledger.journal import Entry
from dicom_node.ledger.refetches import Refetches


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


COLUMNS = ", ".join(Arrival.__dataclass_fields__)
# The copies of the object whose UID is the first parameter. Each part has an index.
COPIES = """SELECT id, details FROM instances WHERE sop_uid = ?1 AND path IS NOT NULL
            UNION ALL SELECT id, details FROM instances WHERE sop_uid = ?1 AND path IS NULL"""


class Arrivals:
    def __init__(
        self, db: Database, batches: Batches, history: History, refetches: Refetches
    ) -> None:
        self._refetches = refetches
        self._history = history
        self._db = db
        self._batches = batches
        self._journalled: set[str] = set()  # the details whose corrections are not to be replayed

    def add(
        self, arrival: Arrival, *, series_uid: str, study_uid: str, study: str, wait: Wait
    ) -> None:
        """Enter an object, and mark its batch as unplanned.

        An object with no series gets a batch of its own.

        The row is not flushed: the file is, and the node enters at its start any that it finds.
        """
        with self._db.unflushed():
            earlier = self._db.run(
                f"""SELECT details, batch_id, study, path FROM instances
                    JOIN batches ON batches.id = batch_id
                    WHERE instances.id = (SELECT max(id) FROM ({COPIES}))""",
                arrival.sop_uid,
            )
            is_unchanged = all(row["details"] in (None, arrival.details) for row in earlier)
            if is_unchanged and self._refetches.set_aside(arrival.sop_uid, arrival.path):
                return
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
            for details, old_batch_id, old_study, old_path in earlier:
                if details and details != arrival.details and details not in self._journalled:
                    self._set_outdated(details, old_study, is_outdated=True)
                    if self._had_before(arrival, copy):  # two patients may have been swapped
                        self._set_outdated(str(arrival.details), study, is_outdated=False)
                if old_path and old_batch_id != batch_id:
                    self._move(arrival.sop_uid, old_batch_id, by=copy, wait=wait)

    @contextmanager
    def replaying(self, learnt: Sequence[Entry]) -> Iterator[None]:
        """Wrap the entering of images that only the spool has, then replay `learnt`.

        Those are the history's entries that only the journal had.

        The spool shows some of the corrections and the journal all, so the journal's order counts.
        """
        self._journalled = self._history.outdated_ever()
        yield
        self._journalled = set()
        for entry in learnt:
            if entry["action"] == "missed":
                sop_uid, study = json.loads(entry["detail"])
                self._miss(sop_uid, entry["key"], study)
            elif entry["action"] in ("outdated", "reinstated"):
                for study in json.loads(entry["detail"]):
                    self._plan_study_again(study)

    def _had_before(self, arrival: Arrival, copy: int) -> bool:
        """Whether an earlier copy had these details, so that this one undoes a correction."""
        sql = f"SELECT 1 FROM ({COPIES}) WHERE details = ?2 AND id < ?3"
        return bool(self._db.value(sql, arrival.sop_uid, arrival.details, copy))

    def _set_outdated(self, details: str, study: str, *, is_outdated: bool) -> None:
        if self._history.set_outdated(details, study, is_outdated=is_outdated):
            self._plan_study_again(study)

    def _plan_study_again(self, study: str) -> None:
        """Plan a study again, as its other series may have the details that were corrected."""
        self._batches.unplan("study = ? AND touched IS NOT NULL", study, wait=Wait.NOTHING)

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
            if self._miss(sop_uid, series_uid, study):
                self._history.missed(series_uid, sop_uid, study)

    def _miss(self, sop_uid: str, series_uid: str, study: str = "") -> bool:
        """Note a missed object, and return whether it is still missing."""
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
        """Return the series and path of a sender's latest slice, if it is still arriving."""
        rows = self._db.run(
            """SELECT series_uid, path FROM batches JOIN instances ON batch_id = batches.id
               WHERE planned < revision AND wait = ?
               AND is_slice AND calling_ae = ? AND path NOTNULL
               ORDER BY instances.id DESC LIMIT 1""",
            *(Wait.QUIET, calling_ae),
        )
        return [(series_uid, path) for series_uid, path in rows]

    def of(self, batch_id: int) -> list[Arrival]:
        """Return the arrivals of a batch, the oldest first."""
        sql = f"SELECT {COLUMNS} FROM instances WHERE batch_id = ? ORDER BY id"
        return [Arrival(**row) for row in self._db.run(sql, batch_id)]

    def undescribed(self) -> dict[int, list[Arrival]]:
        """Return, by batch, the kept objects from format 1, which recorded no details."""
        rows = self._db.run(
            f"""SELECT batch_id, {COLUMNS} FROM instances INDEXED BY instances_kept
                WHERE path IS NOT NULL AND details IS NULL"""
        )
        found: dict[int, list[Arrival]] = {}
        for batch_id, *values in rows:
            found.setdefault(batch_id, []).append(Arrival(*values))
        return found

    def describe(self, batch_id: int, study: str, details: Mapping[int | None, str]) -> None:
        """Keep the study of a batch, and the details of the arrivals with these IDs."""
        with self._db.unflushed():
            sql = "UPDATE batches SET study = ? WHERE id = ? AND study = ''"
            self._db.run(sql, study, batch_id)
            for arrival_id, digest in details.items():
                self._db.run("UPDATE instances SET details = ? WHERE id = ?", digest, arrival_id)

    def keep_checksums(self, checksums: Mapping[int, str]) -> None:
        """Store the checksums that planning has computed, given by the IDs of their arrivals."""
        with self._db.unflushed():
            for arrival_id, checksum in checksums.items():
                self._db.run("UPDATE instances SET checksum = ? WHERE id = ?", checksum, arrival_id)

    def paths(self) -> set[str]:
        kept = self._db.column("SELECT path FROM instances WHERE path IS NOT NULL")
        return {*kept, *self._refetches.paths().values()}

    def paths_in(self, series_uid: str) -> dict[str, str | None]:
        """Return the path of each object of a series by its UID, unless it has moved to another.

        The path is None if the file has been deleted.
        """
        sql = """SELECT sop_uid, path FROM batches JOIN instances ON batch_id = batches.id
                 WHERE key = ? AND moved_by IS NULL ORDER BY instances.id"""
        return dict(map(tuple, self._db.run(sql, f"series {series_uid}")))

    def forget(self, batch_id: int) -> None:
        """Delete a series' images, unless more have come since it was planned."""
        settled = "SELECT series_uid FROM batches WHERE id = ? AND (planned = revision OR wait < ?)"
        for series_uid in self._db.column(settled, batch_id, Wait.PAUSE):
            self._db.run("DELETE FROM missed WHERE series_uid = ?", series_uid)
            sql = "DELETE FROM instances WHERE batch_id = ? RETURNING path"
            for path in filter(None, self._db.column(sql, batch_id)):
                self._db.insert("trash", path=path)
            self._batches.plan_again(batch_id)


def _after(series_uid: str) -> str:
    """Return a stand-in for the UID of the image that would have come next in a series."""
    return f"after {series_uid}"
