"""What people decided, and which peer got which object. It is only ever added to.

Each entry also goes into a journal beside the ledger, so that a ledger which is restored from a
backup, or lost, learns again what must not be sent, what a peer may hold, and which series were
not whole.
"""

import json
import os
import secrets
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from dicom_node.ledger.database import Database
from dicom_node.ledger.jobs import Job

FIELDS = ("token", "action", "key", "peer", "detail")
TAIL_BYTES = 1 << 14
# The entries of a job and of its result, which another job, or a forgotten one, may have made too.
OWN = "(job_id = ?1 OR key = ?2)"


class History:
    def __init__(self, db: Database, journal: Path) -> None:
        self._db = db
        self._journal = journal

    def released(self, job: Job, codes: Iterable[str]) -> None:
        self._add("released", job, str(job.result), detail=list(codes))

    def discarded(self, job: Job, images: Iterable[str]) -> None:
        for key in images:
            self._add("discarded", job, key)

    def offered(self, job: Job, peer: str, segs: Sequence[str]) -> None:
        """Call it before the first byte leaves."""
        self._add_once("offered", job, peer, segs)

    def stored(self, job: Job, peer: str, segs: Sequence[str]) -> None:
        self._add_once("stored", job, peer, segs)

    def missed(self, series_uid: str, sop_uid: str, study: str = "") -> None:
        self._add("missed", None, series_uid, detail=[sop_uid, study])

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

    def with_whereabouts(self, job: Job, reason: str) -> str:
        """`reason`, followed by who holds the result of a job that goes no further."""
        peers = self.at_peers(job).items()
        return "; ".join([reason, *(f"{p} {'has' if has else 'may have'} it" for p, has in peers)])

    def catch_up(self) -> list[tuple[str, str, str]]:
        """Enter what only the journal remembers. Returns each miss's image, series and study."""
        missed = []
        with suppress(FileNotFoundError), self._journal.open("rb") as journal:
            journal.seek(max(journal.seek(0, os.SEEK_END) - TAIL_BYTES, 0))
            if (latest := list(_entries(journal))) and all(map(self._is_known, latest)):
                return []
            journal.seek(0)
            with self._db.transaction():
                for entry in (each for each in _entries(journal) if not self._is_known(each)):
                    self._db.insert("history", **entry)
                    if entry["action"] == "missed":
                        sop_uid, study = json.loads(entry["detail"])
                        missed.append((sop_uid, entry["key"], study))
        return missed

    def _is_known(self, entry: dict[str, str]) -> bool:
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
            self._append(json.dumps({"format": 1, **entry}))

    def _append(self, line: str) -> None:
        """The line break comes first, so that a line which a crash tore spoils no other."""
        descriptor = os.open(self._journal, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        with os.fdopen(descriptor, "w") as journal:
            if os.geteuid() == 0:  # a command run with sudo must not lock the node out
                owner = self._journal.parent.stat()
                os.fchown(descriptor, owner.st_uid, owner.st_gid)
            journal.write(f"\n{line}")
            journal.flush()
            os.fsync(descriptor)


def _entries(lines: Iterable[bytes]) -> Iterator[dict[str, str]]:
    for line in lines:
        with suppress(ValueError, LookupError, TypeError):
            entry = json.loads(line)
            yield {field: entry[field] for field in FIELDS}
