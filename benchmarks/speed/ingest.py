"""Durable ingest beside Orthanc, which also flushes each file before it answers."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from pydicom import dcmread, uid

from benchmarks.speed.dcmtk import store
from benchmarks.speed.race import Row, race, timed
from tests.imaging import scanner_files
from tests.nodes import Node, memory
from tests.peers import Orthanc


def ingest(folder: Path) -> Iterator[Row]:
    with (
        Node(folder / "node", routes=[], node={"quiet_seconds": 3600}) as node,
        Orthanc(folder / "orthanc", SyncStorageArea=True, DicomThreadsCount=8) as orthanc,
    ):
        for count, side, turns in ((155, 240, 3), (2000, 512, 1)):
            for senders in (1, 8):
                turn = partial(_turn, folder / "series", count, side, senders)
                seconds = race(partial(turn, node.port), partial(turn, orthanc.port), turns=turns)
                peak = f"node {memory(node.process.pid, 'VmHWM') >> 20} MB"
                work = f"Ingest {count} slices of {side}×{side} from {senders} sender(s)"
                yield Row(work, "Orthanc", *seconds, peak)


def _turn(folder: Path, count: int, side: int, senders: int, port: int) -> float:
    """A new series each time, with a real scanner's header."""
    image = dcmread(scanner_files("mr-philips-t1-3d")[0])
    pixels = np.random.default_rng(0).integers(0, 1000, (side, side), np.uint16)
    image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    image.set_pixel_data(pixels, "MONOCHROME2", 16)
    image.SeriesInstanceUID = uid.generate_uid()
    folder.mkdir()
    files = [folder / str(number) for number in range(count)]
    for file in files:
        image.SOPInstanceUID = uid.generate_uid()
        image.save_as(file, enforce_file_format=True)
    seconds = timed(lambda: store(files, port, senders=senders))
    shutil.rmtree(folder)
    return seconds
