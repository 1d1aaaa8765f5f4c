"""Retention, and the heartbeat that tells other processes how the node is."""

from collections.abc import Callable

from dicom_node.config.schema import Config
from dicom_node.ledger import Ledger
from dicom_node.ledger.signals import Signal
from dicom_node.node.health import HEARTBEAT_SECONDS
from dicom_node.spool.folder import Spool

PLANNING_SECONDS = 900


class Housekeeper:
    def __init__(self, config: Callable[[], Config], spool: Spool, ledger: Ledger) -> None:
        self._config = config
        self._spool = spool
        self._ledger = ledger

    def step(self) -> float:
        expired = self._ledger.retention.expire(days=self._config().node.retention_days)
        self._empty_trash()
        self._ledger.signals.send(Signal.HEARTBEAT, "\n".join(self._problems()))
        return 0.1 if expired else HEARTBEAT_SECONDS

    def tidy(self) -> None:
        """Before the node starts: finish deleting, and drop the folders that belong to no job."""
        self._empty_trash()
        self._spool.delete(list(self._spool.listing("jobs") - self._ledger.retention.folders()))

    def _empty_trash(self) -> None:
        if paths := self._ledger.retention.trash():
            self._spool.delete(paths)
            self._ledger.retention.deleted(paths)

    def _problems(self) -> list[str]:
        config, found = self._config(), []
        if self._spool.free_mb() < config.limits.free_disk_mb:
            found.append("the disk is low, so new images are refused")
        overdue = self._ledger.now() - config.node.quiet_seconds - PLANNING_SECONDS
        if any(batch.received < overdue for batch in self._ledger.arrivals.unplanned(limit=1)):
            found.append("images have waited over 15 minutes to be planned")
        return found
