"""Retention, and the heartbeat that tells other processes how the node is."""

import logging
import time
from collections.abc import Callable

from dicom_node.config.schema import Config
from dicom_node.ledger import Ledger
from dicom_node.ledger.health import HEARTBEAT_SECONDS
from dicom_node.ledger.signals import Signal
from dicom_node.ledger.states import State
from dicom_node.spool.folder import Spool
from dicom_node.spool.masks import Masks

log = logging.getLogger(__name__)

PLANNING_SECONDS = 900
MASKS_SECONDS = 3600
TURN_SECONDS = 2  # then the heartbeat is sent, however many masks are still to be kept


class Housekeeper:
    """The stage that deletes what retention no longer keeps, and sends the heartbeat."""

    def __init__(
        self,
        config: Callable[[], Config],
        spool: Spool,
        ledger: Ledger,
        *,
        planning_delay: Callable[[], float],
    ) -> None:
        self._planning_delay = planning_delay
        self._config = config
        self._spool = spool
        self._ledger = ledger
        self._masks = Masks(config().node.data_dir)

    def step(self) -> float:
        retention, node = self._ledger.retention, self._config().node
        deadline, ready = time.monotonic() + TURN_SECONDS, []
        for batch_id in retention.due(days=node.retention_days):
            if node.mask_days:
                self._keep_masks(batch_id)
            ready.append(batch_id)
            if time.monotonic() > deadline:
                break
        expired = ready and retention.expire(days=node.retention_days, only=ready)
        self._ledger.refetches.expire()
        self._empty_trash()
        self._ledger.signals.send(Signal.HEARTBEAT, "\n".join(self._problems()))
        return 0.1 if expired else HEARTBEAT_SECONDS

    def expire_masks(self) -> float:
        self._masks.expire(days=self._config().node.mask_days)
        return MASKS_SECONDS

    def tidy(self) -> None:
        """Before the node starts: finish deleting, and match the job folders with the jobs."""
        self._empty_trash()
        here, needed = self._spool.listing("jobs"), self._ledger.retention.folders()
        self._spool.delete(list(here - needed))
        self._ledger.retention.lose(needed - here)

    def _keep_masks(self, batch_id: int) -> None:
        """Keep the masks of a batch's results.

        A failure is only logged, since a full disk must not stop the retention that would free it.
        """
        jobs = self._ledger.jobs
        for job in jobs.of_batch(batch_id):
            was_seen = job.state != State.SUPERSEDED or self._ledger.history.at_peers(job)
            if was_seen and (outcome := jobs.outcome(job.id)):
                try:
                    self._masks.of(outcome, job.attempt_in(self._spool.root))
                except OSError as error:
                    log.error("cannot keep the masks of job %d: %s", job.id, error.strerror)

    def _empty_trash(self) -> None:
        if paths := self._ledger.retention.trash():
            self._spool.delete(paths)
            self._ledger.retention.deleted(paths)

    def _problems(self) -> list[str]:
        config, found = self._config(), []
        if self._spool.free_mb() < config.limits.free_disk_mb:
            found.append("the disk is low, so new images are refused")
        if self._planning_delay() > PLANNING_SECONDS:
            found.append("images have waited over 15 minutes to be planned")
        return found
