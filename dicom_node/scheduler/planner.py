"""Planning each batch that is due, and entering its plan."""

import time
from collections.abc import Callable, Collection

from dicom_node.config.schema import Config
from dicom_node.errors import unforeseen
from dicom_node.ledger import Ledger
from dicom_node.ledger.batches import Batch
from dicom_node.process.loop import DISK_ERRORS
from dicom_node.scheduler.plans import BatchPlan, failure, plan_series, plan_study
from dicom_node.scheduler.waiting import Waiting
from dicom_node.spool.folder import Spool

REST_SECONDS = 0.25
TURN_SECONDS = 0.2  # then it looks again, so that a live batch never waits behind a pile


class Planner:
    """The stage that turns each batch into jobs, once the batch has waited long enough."""

    def __init__(
        self,
        config: Callable[[], Config],
        spool: Spool,
        ledger: Ledger,
        *,
        still_sending: Callable[[], Collection[str]],
        on_plan: Callable[[], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`still_sending` gives the UIDs of the series that are not to be planned yet."""
        self._config = config
        self._spool = spool
        self._ledger = ledger
        self._still_sending = still_sending
        self._on_plan = on_plan
        self._routing = ""
        self.waiting = Waiting(clock)

    def step(self) -> float:
        config, sending = self._config(), self._still_sending()
        if config.routing != self._routing:
            self._ledger.batches.reconsider(config.routing)
            self._routing = config.routing
        deadline, rest = time.monotonic() + TURN_SECONDS, REST_SECONDS
        for batch in self.waiting.due(self._ledger.batches.unplanned(), config.node, sending):
            if (plan := self._plan(batch, config)) is None:
                continue
            self._ledger.corrections.notice(batch, plan.segs)
            self._ledger.plans.apply(
                batch,
                plan.jobs,
                routing=config.routing,
                candidates=plan.candidates,
                migrated=plan.migrated,
            )
            self._on_plan()
            rest = 0
            if time.monotonic() > deadline:
                break
        return rest

    def _plan(self, batch: Batch, config: Config) -> BatchPlan | None:
        """Plan a batch. Returns None for a study that must wait longer."""
        try:
            if not batch.is_study:
                return plan_series(batch, config, self._ledger, self._spool.root)
            if not self._ledger.studies.is_ready(batch, config.routing):
                return None
            plan = plan_study(batch, config, self._ledger)
        except DISK_ERRORS:
            raise
        except Exception as error:  # noqa: BLE001 - the job's boundary: the next batch must run
            reason = f"planning failed: {unforeseen(error)}"
            return BatchPlan([failure(batch, self._ledger, reason)], [])
        is_complete = all(job.is_complete for job in plan.jobs)
        return plan if is_complete or not self.waiting.wait_for_more(batch, config.node) else None
