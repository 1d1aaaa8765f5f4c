"""Who is reading which job, so that two reviewers are not given the same one."""

import threading

from dicom_node.ledger import Ledger

OPEN_SECONDS = 120  # a page that is in view says so every few seconds
SAME_LOOK_SECONDS = 600


class Readers:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._lock = threading.RLock()
        self._reading: dict[str, tuple[int, float]] = {}  # a name → a job, and when last seen there
        self._looks: dict[tuple[str, int], float] = {}

    def read(self, name: str, job_id: int) -> None:
        """Note that a user has this job open, in place of any other."""
        with self._lock:
            self._reading[name] = job_id, self._ledger.now()

    def leave(self, name: str) -> None:
        with self._lock:
            self._reading.pop(name, None)

    def others(self, name: str) -> dict[int, str]:
        """The jobs that other users have open, each with the name of one of them."""
        with self._lock:
            now = self._ledger.now()
            return {
                job_id: reader
                for reader, (job_id, seen) in self._reading.items()
                if reader != name and abs(now - seen) < OPEN_SECONDS
            }

    def take_next(self, name: str, *, after: int = 0) -> int | None:
        """Give a user the next held job that nobody has open.

        It is the oldest above `after`, or else the oldest of all.
        """
        with self._lock:
            taken = self.others(name)
            free = [n for n in self._ledger.search.held() if n not in taken and n != after]
            if (job_id := min(free, key=lambda n: (n < after, n), default=None)) is not None:
                self.read(name, job_id)
            return job_id

    def note_look(self, actor: str, job_id: int) -> None:
        """A page, its images and its refreshing are one look in the audit trail, until a pause."""
        with self._lock:
            now = self._ledger.now()
            self._looks = {k: t for k, t in self._looks.items() if abs(now - t) < SAME_LOOK_SECONDS}
            is_new = (actor, job_id) not in self._looks
            self._looks[actor, job_id] = now
        if is_new:
            self._ledger.audit.record(actor, "viewed", job_id=job_id)
