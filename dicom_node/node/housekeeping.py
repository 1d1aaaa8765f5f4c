"""Retention, and the heartbeat that tells other processes how the node is."""

from collections.abc import Callable

from dicom_node.config.schema import Config
from dicom_node.ledger import Ledger
from dicom_node.ledger.health import HEARTBEAT_SECONDS
from dicom_node.ledger.signals import Signal
from dicom_node.spool.folder import Spool

PLANNING_SECONDS = 900


class Housekeeper:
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

    def step(self) -> float:
        expired = self._ledger.retention.expire(days=self._config().node.retention_days)
        self._empty_trash()
        self._ledger.signals.send(Signal.HEARTBEAT, "\n".join(self._problems()))
        return 0.1 if expired else HEARTBEAT_SECONDS

    def tidy(self) -> None:
        """Before the node starts: finish deleting, and match the job folders with the jobs."""
        self._empty_trash()
        here, needed = self._spool.listing("jobs"), self._ledger.retention.folders()
        self._spool.delete(list(here - needed))
        self._ledger.retention.lose(needed - here)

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
