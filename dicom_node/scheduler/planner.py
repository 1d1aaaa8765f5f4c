"""Deciding when a batch is complete, and entering its plan."""

from collections.abc import Callable

from dicom_node.config.schema import Config
from dicom_node.errors import unforeseen
from dicom_node.ledger import Ledger
from dicom_node.ledger.arrivals import Batch
from dicom_node.ledger.plans import Planned
from dicom_node.receiver.sessions import Sessions
from dicom_node.scheduler.batch_plan import failure, plan_batch
from dicom_node.spool.folder import Spool

REST_SECONDS = 0.25


class Planner:
    def __init__(
        self,
        config: Callable[[], Config],
        spool: Spool,
        ledger: Ledger,
        sessions: Sessions,
        *,
        on_plan: Callable[[], None],
    ) -> None:
        self._config = config
        self._spool = spool
        self._ledger = ledger
        self._sessions = sessions
        self._on_plan = on_plan
        self._started = ledger.now()

    def step(self) -> float:
        """Plan one batch, so that a live one never waits behind a pile of backfill."""
        if (batch := self._next_complete()) is None:
            return REST_SECONDS
        self._ledger.plans.apply(batch, self._plan(batch))
        self._on_plan()
        return 0

    def _next_complete(self) -> Batch | None:
        config = self._config()
        quiet_since = self._ledger.now() - config.node.quiet_seconds
        if quiet_since < self._started:
            quiet_since = 0  # time spent stopped was not quiet: the sender couldn't reach us
        sending = self._sessions.still_sending(stall_seconds=config.limits.stall_seconds)
        batches = self._ledger.arrivals.unplanned(quiet_since=quiet_since, limit=len(sending) + 1)
        return next((b for b in batches if b.at_once or b.key not in sending), None)

    def _plan(self, batch: Batch) -> list[Planned]:
        arrivals = self._ledger.arrivals.of(batch.id)
        had_work = self._ledger.plans.had_work(batch)
        try:
            return plan_batch(batch, arrivals, self._config(), self._spool.root, had_work=had_work)
        except Exception as error:  # noqa: BLE001 - the job's boundary: the next batch must run
            return [failure(batch, arrivals[-1], f"planning failed: {unforeseen(error)}")]
