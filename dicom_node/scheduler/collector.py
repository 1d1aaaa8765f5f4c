"""Following attempts in the spool, and entering how they end."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from dicom_node.config.schema import Config
from dicom_node.ledger import Ledger
from dicom_node.ledger.jobs import Job
from dicom_node.spool.attempt import Attempt, AttemptEnding
from dicom_node.spool.folder import Spool

LEASE_SECONDS = 10.0  # a worker that has not beaten for this long has lost its attempt
BUSY_SECONDS = 0.025
BACKLOG_SECONDS = 0.15  # the workers have their next jobs already, and want the cores
IDLE_SECONDS = 0.5


@dataclass
class Watch:
    """An attempt's heartbeat as this node has seen it, by its own clock."""

    started: float
    changed: float
    beat: int | None = None


class Collector:
    """The stage that watches the workers' attempts, and enters each start, end and loss."""

    def __init__(
        self,
        config: Callable[[], Config],
        spool: Spool,
        ledger: Ledger,
        *,
        on_change: Callable[[], None],
        on_lost: Callable[[str], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._config = config
        self._spool = spool
        self._attempts = ledger.attempts
        self._on_change = on_change
        self._on_lost = on_lost
        self._clock = clock
        self._watches: dict[Attempt, Watch] = {}

    def step(self) -> float:
        queued = self._attempts.next_up()
        for job in queued:
            if not (worker := self._attempt(job).worker()):
                continue
            if (ending := self._attempt(job).ending()) and ending.refusal:
                self._enter(job, ending)
            else:
                self._attempts.start(job, worker)
        running = {self._attempt(job): job for job in self._attempts.running()}
        self._watches = {a: watch for a, watch in self._watches.items() if a in running}
        for attempt, job in running.items():
            if ending := attempt.ending():
                self._enter(job, ending)
            elif reason := self._why_lost(attempt):
                self._on_lost(attempt.worker() or "")
                self._attempts.lose(job, reason, allowed=self._config().limits.job_attempts)
            else:
                continue
            self._on_change()
        if len(queued) > 1:
            return BACKLOG_SECONDS
        return BUSY_SECONDS if queued or running else IDLE_SECONDS

    def _attempt(self, job: Job) -> Attempt:
        return Attempt(self._spool.root / str(job.folder), job.attempt)

    def _enter(self, job: Job, ending: AttemptEnding) -> None:
        if ending.outcome:
            self._attempts.finish(job, ending.outcome)
        elif ending.refusal:
            self._attempts.refuse(job, ending.refusal)
            self._attempt(job).erase()
        else:
            self._attempts.fail(job, ending.failure or "the worker gave no reason")

    def _why_lost(self, attempt: Attempt) -> str | None:
        now, allowed = self._clock(), self._config().limits.job_seconds
        watch = self._watches.setdefault(attempt, Watch(started=now, changed=now))
        if (beat := attempt.last_beat()) != watch.beat:
            watch.beat, watch.changed = beat, now
        if now - watch.changed > LEASE_SECONDS:
            return "its worker died or froze"
        if now - watch.started > allowed:
            return f"it ran for longer than limits.job_seconds ({allowed:g})"
        return None
