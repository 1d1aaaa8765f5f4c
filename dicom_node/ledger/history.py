"""What people decided, and which peer got which object. It is only ever added to.

Each entry also goes into a journal beside the ledger, so that a ledger which is restored from a
backup, or lost, learns again what must not be sent, what a peer may hold, which series were not
whole, and which patient and study details have been corrected.
"""

import json
import logging
import secrets
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from dicom_node.ledger.database import Database
from dicom_node.ledger.jobs import Job
from dicom_node.ledger.journal import FIELDS, Entry, Journal

log = logging.getLogger(__name__)

# The entries of a job and of its result, which another job, or a forgotten one, may have made too.
OWN = "(job_id = ?1 OR key = ?2)"


class History:
    def __init__(self, db: Database, journal: Path) -> None:
        self._db = db
        self._journal = Journal(journal)

    def released(self, job: Job, codes: Iterable[str]) -> None:
        self._add("released", job, str(job.result), detail=list(codes))

    def discarded(self, job: Job, images: Iterable[str]) -> None:
        for key in images:
            self._add("discarded", job, key)

    def offered(self, job: Job, peer: str, segs: Sequence[str]) -> None:
        """Note that a peer may hold these SEGs from now on.

        Call it before the first byte leaves.
        """
        self._add_once("offered", job, peer, segs)

    def stored(self, job: Job, peer: str, segs: Sequence[str]) -> None:
        self._add_once("stored", job, peer, segs)

    def missed(self, series_uid: str, sop_uid: str, study: str = "") -> None:
        self._add("missed", None, series_uid, detail=[sop_uid, study])

    def set_outdated(self, details: str, study: str, *, is_outdated: bool) -> bool:
        """Note whether a digest of patient and study details is outdated.

        Returns whether that is a change.
        """
        if is_news := self.is_outdated(details) != is_outdated:
            self._add("outdated" if is_outdated else "reinstated", None, details, detail=[study])
        return is_news

    def is_outdated(self, details: str | None) -> bool:
        """Whether an image has come again without these details, and none has gone back to them."""
        sql = "SELECT action FROM history WHERE key = ? ORDER BY id DESC LIMIT 1"
        return self._db.value(sql, details) == "outdated"

    def outdated_ever(self) -> set[str]:
        return set(self._db.column("SELECT key FROM history WHERE action = 'outdated'"))

    def sent_by_format_1(self, stack: str, model: str | None) -> list[int]:
        """Return the frame count of each result of a stack that format 1 may have sent."""
        return self._db.column(
            """SELECT json_extract(detail, '$[1]') FROM history AS result
               WHERE key = ? AND action = 'migrated' AND json_extract(detail, '$[0]') = ?
               AND EXISTS (SELECT 1 FROM history WHERE action = 'offered'
                           AND key = json_extract(result.detail, '$[2]'))""",
            *(stack, model),
        )

    def released_codes(self, job: Job) -> list[str] | None:
        """The codes of the holds that people have let pass; None if nobody has released it."""
        sql = "SELECT detail FROM history WHERE job_id = ? AND action = 'released'"
        releases = self._db.column(sql, job.id)
        return [code for codes in releases for code in json.loads(codes)] if releases else None

    def is_discarded(self, job: Job, images: Collection[str]) -> bool:
        """Whether a result of these images was discarded, and neither it nor this one released."""
        return bool(
            self._db.value(
                """SELECT 1 FROM history AS discard
                   WHERE action = 'discarded' AND key IN (SELECT value FROM json_each(?))
                   AND NOT EXISTS (SELECT 1 FROM history WHERE action = 'released'
                                   AND id > discard.id AND job_id IN (discard.job_id, ?))""",
                *(json.dumps(list(images)), job.id),
            )
        )

    def was_sent_otherwise(self, job: Job, segs: Sequence[str]) -> bool:
        """Whether a peer may hold this very result under other UIDs than these."""
        return bool(
            self._db.value(
                f"SELECT 1 FROM history WHERE {OWN} AND action = 'offered' AND detail != ?3",
                *(job.id, job.result, json.dumps(list(segs))),
            )
        )

    def at_peers(self, job: Job) -> dict[str, bool]:
        """The peers that may hold any of a job's result, and whether each has confirmed it all."""
        sql = f"""SELECT peer, max(action = 'stored') FROM history
                  WHERE {OWN} AND peer != '' GROUP BY peer"""
        return {peer: bool(stored) for peer, stored in self._db.run(sql, job.id, job.result)}

    def with_peers_holding(self, job: Job, reason: str) -> str:
        """Return `reason`, followed by the peers that hold or may hold the job's result."""
        peers = self.at_peers(job).items()
        return "; ".join([reason, *(f"{p} {'has' if has else 'may have'} it" for p, has in peers)])

    def catch_up(self) -> list[Entry]:
        """Give the ledger and the journal the entries that only the other has.

        Returns those that were added to the ledger.
        """
        count = self._db.value("SELECT count(*) FROM history")
        latest = self._journal.entries(only_latest=True)
        if self._journal.count() == count and all(map(self._is_known, latest)):
            return []
        with self._db.transaction():
            learnt = []
            for entry in self._journal.entries():
                if not self._is_known(entry):
                    self._db.insert("history", **entry)
                    learnt.append(entry)
            rows = self._db.run(f"SELECT {', '.join(FIELDS)} FROM history ORDER BY id")
            try:
                self._journal.rewrite(map(dict, rows))
            except OSError as error:  # the next start tries again
                log.error("cannot bring the journal up to date: %s", error.strerror)
        return learnt

    def _is_known(self, entry: Entry) -> bool:
        return bool(self._db.value("SELECT 1 FROM history WHERE token = ?", entry["token"]))

    def _add_once(self, action: str, job: Job, peer: str, segs: Sequence[str]) -> None:
        sql = "SELECT 1 FROM history WHERE job_id = ? AND action = ? AND peer = ? AND detail = ?"
        if not self._db.value(sql, job.id, action, peer, json.dumps(list(segs))):
            self._add(action, job, str(job.result), peer, list(segs))

    def _add(
        self, action: str, job: Job | None, key: str, peer: str = "", detail: Sequence[str] = ()
    ) -> None:
        values = (secrets.token_hex(8), action, key, peer, json.dumps(list(detail)))
        entry = dict(zip(FIELDS, values, strict=True))
        with self._db.transaction():
            self._db.insert("history", job_id=job and job.id, **entry)
            self._journal.append(entry)
