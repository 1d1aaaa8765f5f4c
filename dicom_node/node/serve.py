"""The node: its stages wired together, from start to a clean stop."""

import gc
import logging
import threading

from dicom_node.config.running import publish
from dicom_node.errors import NodeError
from dicom_node.ledger import Ledger
from dicom_node.ledger.signals import Signal
from dicom_node.node.housekeeping import Housekeeper
from dicom_node.node.site import Site
from dicom_node.node.supervisor import Supervisor
from dicom_node.process.lock import sole_node
from dicom_node.process.loop import Loop
from dicom_node.receiver.intake import Intake
from dicom_node.receiver.server import Receiver
from dicom_node.receiver.sessions import Sessions
from dicom_node.scheduler.collector import Collector
from dicom_node.scheduler.comparer import Comparer
from dicom_node.scheduler.migrated import describe_migrated
from dicom_node.scheduler.planner import Planner
from dicom_node.scheduler.publisher import Publisher
from dicom_node.scheduler.shadow_runner import ShadowRunner
from dicom_node.sender.dispatchers import Dispatchers
from dicom_node.spool.folder import Spool
from dicom_node.spool.open_series import left_open

log = logging.getLogger(__name__)

TICK_SECONDS = 0.25
SENDER_DRAIN_SECONDS = 5.0


def serve(site: Site, *, stop: threading.Event, reload: threading.Event) -> None:
    """Run until `stop` is set, reading the configuration again whenever `reload` is."""
    with sole_node(site().node.data_dir):
        node = Node(site, reload)
        gc.freeze()  # or each full collection walks all that is imported
        node.start()
        try:
            while not stop.wait(TICK_SECONDS):
                node.check()
        finally:
            node.stop()


def recover(ledger: Ledger, spool: Spool, housekeeper: Housekeeper, intake: Intake) -> None:
    """Reconcile the ledger with the spool and the journal, however the last run ended."""
    learnt = ledger.history.catch_up()
    housekeeper.tidy()  # first, or what retention let go of would be adopted
    describe_migrated(ledger, spool.root)
    with ledger.arrivals.replaying(learnt):
        intake.enter_unknown_images()
    for series_uid in left_open(spool.incoming):
        intake.misses.note_interruption(series_uid)
    intake.misses.clear_incoming()
    ledger.batches.confirm_what_is_sending()


class Node:
    """The stages, each a thread.

    A study passes through the receiver, the planner, the publisher, a worker, the collector and a
    dispatcher, in that order.
    """

    def __init__(self, site: Site, reload: threading.Event) -> None:
        self._site = site
        self._ledger = ledger = Ledger(site().node.data_dir, has_lock=True)
        publish(site(), ledger)
        spool = Spool.take_over(site().node.data_dir)
        sessions, intake = Sessions(), Intake(spool, ledger)

        self._dispatchers = Dispatchers(site, spool, ledger)
        self._supervisor = supervisor = Supervisor(site, ledger, reload)
        self._collector = Collector(
            site, spool, ledger, on_change=self._wake, on_lost=supervisor.kill_worker
        )
        self._publishing = Loop("publisher", Publisher(site, spool, ledger).step)

        def still_sending() -> set[str]:
            series = sessions.still_sending(stall_seconds=site().limits.stall_seconds)
            intake.misses.enter_notes()  # second, so that a closed session has left its own
            return series

        planner = Planner(site, spool, ledger, still_sending=still_sending, on_plan=self._wake)
        planning = Loop("planner", planner.step)
        self._collecting = Loop("collector", self._collector.step)
        housekeeper = Housekeeper(site, spool, ledger, planning_delay=planner.waiting.longest_delay)
        comparer, shadow_runner = Comparer(site, spool, ledger), ShadowRunner(site, spool, ledger)
        self._on_demand = comparer.process, shadow_runner.process
        self._loops = (
            planning,
            self._publishing,
            self._collecting,
            Loop("comparer", comparer.step),
            Loop("shadow runner", shadow_runner.step),
            Loop("housekeeper", housekeeper.step),
            Loop("keeper of masks", housekeeper.expire_masks),
            Loop("supervisor", supervisor.step),
            Loop("watchdog", supervisor.watch),
            Loop("starter of senders", self._dispatchers.keep),
        )
        recover(ledger, spool, housekeeper, intake)
        self._receiver = Receiver(
            site, intake=intake, ledger=ledger, sessions=sessions, on_complete=planning.wake
        )

    def start(self) -> None:
        self._receiver.start()
        for loop in self._loops:
            loop.start()
        node = self._site().node
        log.info("dicom-node is research software, not a medical device")
        log.info("listening as %s on %s:%d", ", ".join(node.titles), node.host, node.port)

    def check(self) -> None:
        for loop in (*self._loops, *self._dispatchers.loops()):
            if not loop.is_alive() and not loop.stopping:
                raise NodeError(f"the {loop.name} has stopped, so the node stops too")

    def stop(self) -> None:
        """Finish the objects, jobs and deliveries in hand. The rest waits in the ledger."""
        log.info("stopping")
        self._receiver.stop()
        for loop in self._loops:
            loop.stop()
        for process in self._on_demand:
            process.close()
        for loop in self._loops:
            loop.join(SENDER_DRAIN_SECONDS)
        self._supervisor.stop()
        self._collector.step()  # the workers' last reports
        self._dispatchers.stop(SENDER_DRAIN_SECONDS)
        self._ledger.signals.withdraw(Signal.HEARTBEAT)
        log.info("stopped")

    def _wake(self) -> None:
        self._publishing.wake()
        self._collecting.wake()
        self._dispatchers.wake()
