"""Durable ingest beside Orthanc, which also flushes each file before it answers."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.speed.dcmtk import store
from benchmarks.speed.race import Row, race, timed
from benchmarks.speed.series import mr_series, noise
from kit.nodes import Node, memory
from kit.peers import Orthanc, Server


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
    return timed(lambda: store(files, server.port, senders=senders))
