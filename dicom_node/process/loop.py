"""A thread that runs one stage of the node over and over."""

import logging
import sqlite3
import threading
from collections.abc import Callable

log = logging.getLogger(__name__)

DISK_ERRORS = (OSError, sqlite3.OperationalError)
AFTER_DISK_ERROR = 2.0


class Loop(threading.Thread):
    """A thread that calls `step` again and again.

    Each call returns how many seconds to sleep, unless the thread is woken sooner.

    A disk that is full or busy is waited out. Any other error ends the thread, and the node
    stops when it sees that: better restarted than running with a stage missing.
    """

    def __init__(self, name: str, step: Callable[[], float]) -> None:
        super().__init__(name=name, daemon=True)
        self._step = step
        self._woken = threading.Event()
        self.stopping = False

    def run(self) -> None:
        while not self.stopping:
            self._woken.clear()
            try:
                rest = self._step()
            except DISK_ERRORS as error:
                log.error("the %s will try again: %s", self.name, error)
                rest = AFTER_DISK_ERROR
            if not self.stopping:
                self._woken.wait(rest)

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self.stopping = True
        self.wake()
