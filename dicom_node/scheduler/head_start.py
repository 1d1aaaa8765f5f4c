"""Segmenting a series during its quiet time, so that the two waits overlap.

A head start is no job, and the ledger doesn't know of it. It is the first attempt, run in the
folder that the job will get if the series turns out to be unchanged. Otherwise it is deleted.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from dicom_node.config.schema import Config
from dicom_node.ledger.arrivals import Batch
from dicom_node.ledger.plans import Planned
from dicom_node.spool.attempt import Attempt
from dicom_node.spool.folder import Spool, new_job_folder
from dicom_node.worker.queue import Task

FIRST_PAUSE = 0.5  # after a series' last slice; doubled each time that more slices follow


@dataclass(frozen=True)
class HeadStart:
    batch: Batch
    config: Config
    plan: list[Planned]
    pause: float


class HeadStarts:
    def __init__(self, spool: Spool, publish: Callable[[Task], None]) -> None:
        self._spool = spool
        self._publish = publish
        self._begun: dict[int, HeadStart] = {}

    def is_due(self, batch: Batch, now: float) -> bool:
        """One at a time, so that a real job waits behind one at most."""
        earlier = self._begun.get(batch.id)
        if earlier and earlier.batch == batch:
            return False
        others = (start for start in self._begun.values() if start is not earlier)
        attempts = (Attempt(self._spool.root / f, 1) for start in others for f in _folders(start))
        paused = now - batch.received >= self._pause(batch)
        return paused and all(attempt.results.exists() for attempt in attempts)

    def begin(self, batch: Batch, config: Config, plan: list[Planned]) -> None:
        pause = self._pause(batch)
        self._abandon(batch)
        started = []
        for planned in plan:
            if planned.order and not planned.order.hold:
                folder = new_job_folder()
                (self._spool.root / folder).mkdir()
                self._publish(Task(attempt=1, folder=folder, order=planned.order))
                planned = replace(planned, folder=folder)
            started.append(planned)
        self._begun[batch.id] = HeadStart(batch, config, started, pause)

    def plan_of(self, batch: Batch, config: Config) -> list[Planned] | None:
        """The plan that was started on, if nothing has changed since."""
        start = self._begun.get(batch.id)
        if start and start.batch == batch and _plans_alike(start.config, config):
            return start.plan
        self._abandon(batch)
        return None

    def hand_over(self, batch: Batch) -> None:
        """The ledger has the plan now, and with it the folders."""
        self._begun.pop(batch.id, None)

    def _pause(self, batch: Batch) -> float:
        earlier = self._begun.get(batch.id)
        return 2 * earlier.pause if earlier else FIRST_PAUSE

    def _abandon(self, batch: Batch) -> None:
        if start := self._begun.pop(batch.id, None):
            self._spool.delete(_folders(start))


def _plans_alike(one: Config, other: Config) -> bool:
    return (one.routes, one.peers, one.bundles) == (other.routes, other.peers, other.bundles)


def _folders(start: HeadStart) -> list[str]:
    return [planned.folder for planned in start.plan if planned.folder]
