"""Durable ingest beside Orthanc, which also flushes each file before it answers."""

import os
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.speed.dcmtk import store
from benchmarks.speed.race import Row, race, timed
from benchmarks.speed.series import mr_series, noise
from dicom_node.scheduler.head_start import FIRST_PAUSE
from tests.nodes import Node, memory
from tests.peers import Orthanc, Server


def ingest(folder: Path) -> Iterator[Row]:
    with (
        Node(folder / "node", routes=[], node={"quiet_seconds": 3600}) as node,
        Orthanc(folder / "orthanc", SyncStorageArea=True, DicomThreadsCount=8) as orthanc,
    ):
        for count, side, turns, warm in ((155, 240, 3, False), (2000, 512, 1, True)):
            for senders in (1, 8):
                ours, theirs = (
                    partial(_turn, folder / "series", count, side, senders, server)
                    for server in (node, orthanc)
                )
                seconds = race(ours, theirs, turns=turns, warm=warm)
                peak = f"node {memory(node.process.pid, 'VmHWM') >> 20} MB"
                work = f"Ingest {count} slices of {side}×{side} from {senders} sender(s)"
                yield Row(work, "Orthanc", *seconds, peak)


def _turn(folder: Path, count: int, side: int, senders: int, server: Server) -> float:
    files = mr_series(noise(count, side), folder)
    seconds = timed(lambda: store(files, server.port, senders=senders))
    _settle(server)
    return seconds


def _settle(server: Server) -> None:
    """The node plans a series soon after it has come, which must not slow the next turn."""
    while timed(partial(time.sleep, 2 * FIRST_PAUSE), partial(_cpu_seconds, server)) > 0.05:
        pass


def _cpu_seconds(server: Server) -> float:
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(") ")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
