"""Pulling one study, when the node has time for it."""

import logging
import time

from dicom_node.backfill.archive import Archive
from dicom_node.backfill.query import Study
from dicom_node.errors import NodeError
from dicom_node.ledger import Ledger
from dicom_node.ledger.health import is_running

log = logging.getLogger(__name__)

JOBS_AHEAD = 20  # so that a long backfill does not fill the disk before it is segmented
PATIENCE_SECONDS = 10


def pull(archive: Archive, study: Study, ledger: Ledger, *, actor: str) -> str:
    """Have a peer send a study once the node has time for it, and say in words what came."""
    _wait_for_a_lull(ledger)
    with ledger.batches.backfilling(study.uid):
        came = f"{archive.move(study)} object(s)"
    ledger.audit.record(actor, "fetched", f"study {study.uid} from {archive.name}: {came}")
    return came


def _wait_for_a_lull(ledger: Ledger) -> None:
    waited, waiting = 0, ledger.statistics.waiting
    while is_running(ledger):
        if not waiting(backfill=False) and waiting(backfill=True) < JOBS_AHEAD:
            return
        if (waited := waited + 1) == PATIENCE_SECONDS:
            log.warning("waiting for the node to finish the jobs that it has")
        time.sleep(1)
    raise NodeError("the node is not running, so nothing would receive the studies")
