"""Deciding when a batch is complete, and entering its plan."""

from collections.abc import Callable

from dicom_node.config.schema import Config
from dicom_node.errors import unforeseen
from dicom_node.ledger import Ledger
from dicom_node.ledger.arrivals import Batch
from dicom_node.ledger.plans import Planned
from dicom_node.node.loop import DISK_ERRORS
from dicom_node.receiver.sessions import Sessions
from dicom_node.scheduler.batch_plan import failure, lacking, plan_batch
from dicom_node.scheduler.head_start import FIRST_PAUSE, HeadStarts
from dicom_node.spool.folder import Spool

REST_SECONDS = 0.25


class Planner:
    def __init__(
        self,
        config: Callable[[], Config],
        spool: Spool,
        ledger: Ledger,
        sessions: Sessions,
        head_starts: HeadStarts,
        *,
        on_plan: Callable[[], None],
    ) -> None:
        self._config = config
        self._spool = spool
        self._ledger = ledger
        self._sessions = sessions
        self._head_starts = head_starts
        self._on_plan = on_plan
        self._started = ledger.now()

    def step(self) -> float:
        """Plan one batch, so that a live one never waits behind a pile of backfill."""
        config, now = self._config(), self._ledger.now()
        quiet_since = now - config.node.quiet_seconds
        # Time spent stopped was not quiet: the sender couldn't reach us.
        if complete := self._at_rest(quiet_since if quiet_since >= self._started else 0, most=1):
            self._within_boundary(self._enter_plan, complete[0], config)
        elif early := self._worth_a_head_start(now):
            self._within_boundary(self._start_early, early, config)
        else:
            return REST_SECONDS
        self._on_plan()
        return 0

    def _at_rest(self, since: float, *, most: int) -> list[Batch]:
        """Unplanned batches that nobody is sending, and that have had nothing since then."""
        sending = self._sessions.still_sending(stall_seconds=self._config().limits.stall_seconds)
        batches = self._ledger.arrivals.unplanned(quiet_since=since, limit=len(sending) + most)
        return [batch for batch in batches if batch.at_once or batch.series_uid not in sending]

    def _worth_a_head_start(self, now: float) -> Batch | None:
        """A series that is new and has paused, if the workers have nothing else to do."""
        attempts, plans = self._ledger.attempts, self._ledger.plans
        for batch in self._at_rest(now - FIRST_PAUSE, most=16):
            if self._head_starts.is_due(batch, now) and not (
                batch.backfill or plans.had_work(batch)
            ):
                return None if attempts.running() or attempts.next_up() else batch
        return None

    def _enter_plan(self, batch: Batch, config: Config) -> None:
        plan = self._head_starts.plan_of(batch, config) or self._plan(batch, config)
        if self._ledger.plans.apply(batch, plan):
            self._head_starts.hand_over(batch)

    def _start_early(self, batch: Batch, config: Config) -> None:
        self._head_starts.begin(batch, config, self._plan(batch, config))

    def _plan(self, batch: Batch, config: Config) -> list[Planned]:
        arrivals = self._ledger.arrivals.of(batch.id)
        had_work = self._ledger.plans.had_work(batch)
        plan = plan_batch(batch, arrivals, config, self._spool.root, had_work=had_work)
        missed = self._ledger.arrivals.missed(batch)
        return [lacking(planned, missed) for planned in plan] if missed else plan

    def _within_boundary(
        self, act: Callable[[Batch, Config], None], batch: Batch, config: Config
    ) -> None:
        try:
            act(batch, config)
        except DISK_ERRORS:
            raise
        except Exception as error:  # noqa: BLE001 - the job's boundary: the next batch must run
            last, reason = self._ledger.arrivals.of(batch.id)[-1], unforeseen(error)
            self._ledger.plans.apply(batch, [failure(batch, last, f"planning failed: {reason}")])
