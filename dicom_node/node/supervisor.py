"""Keeping the node's own workers and its console in line with the configuration."""

import json
import logging
import threading

from dicom_node.ledger import Ledger
from dicom_node.ledger.audit import NODE
from dicom_node.ledger.signals import Signal
from dicom_node.node.site import Site
from dicom_node.process.children import Children, Program
from dicom_node.worker.settings import DRAIN_SECONDS, worker_name, worker_program

log = logging.getLogger(__name__)

STEP_SECONDS = 0.25
WATCH_SECONDS = 90.0
CONSOLE = "the console"


class Supervisor:
    def __init__(self, site: Site, ledger: Ledger, reload: threading.Event) -> None:
        self._site = site
        self._ledger = ledger
        self._reload = reload
        self._reload_seen = ledger.signals.latest(Signal.RELOAD)
        self._children = Children()
        self._stalled_since: float | None = None

    def step(self) -> float:
        request = self._ledger.signals.latest(Signal.RELOAD)
        if request != self._reload_seen:
            self._reload_seen = request
            self._site.reload(self._ledger, NODE)
        elif self._reload.is_set():
            self._reload.clear()
            self._site.reload(self._ledger, "SIGHUP")
        self._children.keep(self._programs())
        return STEP_SECONDS

    def watch(self) -> float:
        """Replace workers that have left jobs waiting, untouched, since the last look."""
        before, self._stalled_since = self._stalled_since, self._ledger.attempts.stalled_since()
        if before is not None and before == self._stalled_since:
            for name, process in self._children.processes().items():
                if name != CONSOLE:
                    log.warning("%s takes no job, so it is replaced", name)
                    process.kill()
        return WATCH_SECONDS

    def kill_worker(self, worker: str) -> None:
        """Kill one of our workers that has lost its attempt, since it must be frozen or hung."""
        for process in self._children.processes().values():
            if worker_name(process.pid) == worker:
                process.kill()

    def stop(self) -> None:
        self._children.stop(DRAIN_SECONDS)

    def _programs(self) -> dict[str, Program]:
        config = self._site()
        count = config.queue.workers if config.bundles else 0
        worker = worker_program(config, config.bundles.values(), sharing=count)
        programs = {f"worker {number + 1}": worker for number in range(count)}
        if config.web:
            settings = {"path": str(self._site.path), "data_dir": str(config.node.data_dir)}
            programs[CONSOLE] = Program("dicom_node.web.process", json.dumps(settings))
        return programs
