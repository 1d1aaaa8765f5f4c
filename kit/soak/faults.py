"""What can go wrong. Each fault lasts for its `with` block, and then is mended."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial

from kit.nodes import Node, children
from kit.peers import Server
from kit.soak.witness import Witness

Fault = Callable[[], AbstractContextManager[None]]


def possible_faults(node: Node, pacs: Witness, redis: Server | None) -> list[Fault]:
    faults = [
        partial(killed, node),
        partial(worker_killed, node),
        partial(pacs_down, pacs),
        partial(pacs_failing, pacs),
    ]
    return faults + ([partial(killed, redis), partial(frozen, redis)] if redis else [])


@contextmanager
def killed(server: Server) -> Iterator[None]:
    server.kill()
    yield
    server.start()


@contextmanager
def frozen(server: Server) -> Iterator[None]:
    server.process.send_signal(signal.SIGSTOP)
    yield
    server.process.send_signal(signal.SIGCONT)


@contextmanager
def worker_killed(node: Node) -> Iterator[None]:
    for pid in node.until(lambda: children(node)):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    yield


@contextmanager
def pacs_down(pacs: Witness) -> Iterator[None]:
    pacs.__exit__()
    yield
    pacs.__enter__()


@contextmanager
def pacs_failing(pacs: Witness) -> Iterator[None]:
    pacs.status = 0xA700
    yield
    pacs.status = 0
