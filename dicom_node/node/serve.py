"""The node: its stages wired together, from start to a clean stop."""

import json
import logging
import threading

from dicom_node.errors import NodeError
from dicom_node.ledger import Ledger
from dicom_node.ledger.audit import NODE
from dicom_node.ledger.signals import Signal
from dicom_node.node.children import Children, Program
from dicom_node.node.housekeeping import Housekeeper
from dicom_node.node.lock import sole_node
from dicom_node.node.loop import Loop
from dicom_node.node.site import Site
from dicom_node.receiver.intake import Intake
from dicom_node.receiver.server import Receiver
from dicom_node.receiver.sessions import Sessions
from dicom_node.scheduler.collector import Collector
from dicom_node.scheduler.planner import Planner
from dicom_node.scheduler.publisher import Publisher
from dicom_node.sender.couriers import Couriers
from dicom_node.spool.folder import Spool
from dicom_node.worker.settings import DRAIN_SECONDS, worker_name, worker_program

log = logging.getLogger(__name__)

TICK_SECONDS = 0.25
SENDER_DRAIN_SECONDS = 5.0


def serve(site: Site, *, stop: threading.Event, reload: threading.Event) -> None:
    """Run until `stop` is set, reading the configuration again whenever `reload` is."""
    with sole_node(site().node.data_dir):
        node = Node(site, reload)
        node.start()
        try:
            while not stop.wait(TICK_SECONDS):
                node.check()
        finally:
            node.stop()


class Node:
    """receiver → planner → publisher → (a worker) → collector → couriers"""

    def __init__(self, site: Site, reload: threading.Event) -> None:
        self._site = site
        self._reload = reload
        self._ledger = ledger = Ledger(site().node.data_dir)
        self._reload_seen = ledger.signals.latest(Signal.RELOAD)
        self._children = Children()
        spool = Spool.take_over(site().node.data_dir)
        sessions, intake = Sessions(), Intake(spool, ledger)

        self._couriers = Couriers(site, spool, ledger)
        self._collector = Collector(site, spool, ledger, on_change=self._wake, on_lost=self._kill)
        planner = Loop("planner", Planner(site, spool, ledger, sessions, on_plan=self._wake).step)
        self._publisher = Loop("publisher", Publisher(site, spool, ledger).step)
        self._collecting = Loop("collector", self._collector.step)
        housekeeper = Housekeeper(site, spool, ledger)
        self._loops = (
            planner,
            self._publisher,
            self._collecting,
            Loop("housekeeper", housekeeper.step),
            Loop("supervisor", self._supervise),
        )
        housekeeper.empty_trash()  # first, or what retention let go of would be adopted
        intake.adopt_strays()
        self._receiver = Receiver(
            site, intake=intake, ledger=ledger, sessions=sessions, on_arrival=planner.wake
        )

    def start(self) -> None:
        self._receiver.start()
        for loop in self._loops:
            loop.start()
        node = self._site().node
        log.info("dicom-node is research software, not a medical device")
        log.info("listening as %s on %s:%d", ", ".join(node.titles), node.host, node.port)

    def check(self) -> None:
        for loop in (*self._loops, *self._couriers.loops()):
            if not loop.is_alive() and not loop.stopping:
                raise NodeError(f"the {loop.name} has stopped, so the node stops too")

    def stop(self) -> None:
        """Finish the objects, jobs and deliveries in hand. The rest waits in the ledger."""
        log.info("stopping")
        self._receiver.stop()
        for loop in self._loops:
            loop.stop()
        for loop in self._loops:
            loop.join(SENDER_DRAIN_SECONDS)
        self._children.stop(DRAIN_SECONDS)
        self._collector.step()
        self._couriers.stop(SENDER_DRAIN_SECONDS)
        self._ledger.signals.withdraw(Signal.HEARTBEAT)
        log.info("stopped")

    def _supervise(self) -> float:
        self._children.keep(self._programs())
        self._couriers.keep()
        request = self._ledger.signals.latest(Signal.RELOAD)
        if request != self._reload_seen:
            self._reload_seen = request
            self._site.reload(self._ledger, NODE)
        elif self._reload.is_set():
            self._reload.clear()
            self._site.reload(self._ledger, "SIGHUP")
        return TICK_SECONDS

    def _programs(self) -> dict[str, Program]:
        config = self._site()
        count = config.queue.workers if config.bundles else 0
        worker = worker_program(config, config.bundles.values(), sharing=count)
        programs = {f"worker {number + 1}": worker for number in range(count)}
        if config.web:
            settings = {
                "path": str(self._site.path),
                "config": config.model_dump(mode="json", include={"node", "web"}),
            }
            programs["the console"] = Program("dicom_node.web.process", json.dumps(settings))
        return programs

    def _wake(self) -> None:
        self._publisher.wake()
        self._collecting.wake()
        self._couriers.wake()

    def _kill(self, worker: str) -> None:
        """A worker of ours that has lost its attempt is frozen: replace it."""
        for process in self._children.processes():
            if worker_name(process.pid) == worker:
                process.kill()
