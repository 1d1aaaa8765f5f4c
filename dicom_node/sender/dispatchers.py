"""A thread for each destination, so that none waits for another."""

import time
from collections.abc import Callable

from dicom_node.config.schema import Config
from dicom_node.ledger import Ledger
from dicom_node.process.loop import Loop
from dicom_node.sender.dispatcher import Dispatcher
from dicom_node.spool.folder import Spool


class Dispatchers:
    def __init__(self, config: Callable[[], Config], spool: Spool, ledger: Ledger) -> None:
        self._config = config
        self._spool = spool
        self._ledger = ledger
        self._loops: dict[str, Loop] = {}

    def keep(self) -> float:
        """Start a dispatcher for each peer that a route names or that results are waiting for."""
        routed = {peer for route in self._config().routes for peer in route.send_to}
        for peer in routed.union(self._ledger.deliveries.peers_waiting()) - self._loops.keys():
            dispatcher = Dispatcher(peer, self._config, self._spool, self._ledger)
            loop = Loop(f"sender to {peer}", dispatcher.step)
            loop.start()
            self._loops[peer] = loop
        return 1

    def loops(self) -> list[Loop]:
        return list(self._loops.values())

    def wake(self) -> None:
        for loop in self.loops():
            loop.wake()

    def stop(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for loop in self.loops():
            loop.stop()
        for loop in self.loops():
            loop.join(max(deadline - time.monotonic(), 0))
