"""Makes `format-1.tar.xz`: a data folder that dicom-node 0.1.0 left with a job in every state.

Run it from a checkout of commit 2a05ade, whose code and test kit it uses:

    PYTHONPATH=$PWD python path/to/make_format_1.py path/to/format-1.tar.xz
"""

import os
import signal
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from pydicom import uid

from dicom_node.demo.pacs import StandInPacs
from tests.nodes import Node, children, route
from tests.peers import free_port
from tests.phantoms import Geometry, changed, photograph, save, slices

SMALL = Geometry(spacing=(4.0, 4.0), shape=(20, 20), heights=tuple(range(-36, 37, 6)))
ROUTES = [
    route("flat", "OP", overlay=False),
    route("brain-tumour", "MR", called_ae="BRAIN", review=True),
    route("solid", "MR", called_ae="REVIEW", review=True),
    route("solid", "MR"),
]


def series(name, **attributes):
    return slices(SMALL, AccessionNumber=name, StudyInstanceUID=uid.generate_uid(), **attributes)


def fill(node):
    def send(images, *states, called="ADAPTSEG"):
        """Returns the ID of the last job, once the new ones are in these states."""
        save(images, node.folder / "sent" / images[0].AccessionNumber)
        before = [job.state for job in node.jobs()]
        node.send(images, called=called)
        return node.reaches(*before, *states)[-1].id

    with StandInPacs(node.pacs_port):
        send(series("expired"), "delivered")
        gone = send(series("discarded, gone"), "held", called="REVIEW")
        node.cli("jobs", "discard", gone)
        node.until(lambda: not list(node.data_dir.glob("spool/*/*")))
        node.configure(node={"retention_days": 100_000})
        node.process.send_signal(signal.SIGHUP)
        node.until(lambda: "reloaded" in node.log)
        eyes = {"AccessionNumber": "eyes", "SeriesInstanceUID": uid.generate_uid()}
        send([photograph(ImageLaterality=side, **eyes) for side in "RL"], "delivered", "delivered")
        *most, last = series("late")
        send(most, "delivered")
        send([last], "delivered")
        send(series("review"), "held", called="REVIEW")
        send(series("shipped"), "held", called="BRAIN")
        send(series("incomplete", ImagesInAcquisition=20), "held")
        node.cli("jobs", "discard", send(series("discarded"), "held", called="REVIEW"))
        mixed = series("mixed")
        changed(mixed[3], PatientID="OTHER")
        send(mixed, "held")
        send(series("skipped", SeriesDescription="localizer"), "skipped")
    send([photograph(AccessionNumber="waiting")], "sending")
    node.cli("jobs", "release", send(series("released"), "held", called="REVIEW"))
    os.kill(worker := children(node)[0], signal.SIGSTOP)
    send(series("queued"), "queued")
    send(series("arriving"))
    node.kill()
    os.kill(worker, signal.SIGKILL)


with TemporaryDirectory() as name:
    settings = {"extra_ae_titles": ["REVIEW", "BRAIN"], "retention_days": 0}
    with Node(Path(name), pacs_port=free_port(), routes=ROUTES, node=settings) as old:
        fill(old)
    old.ledger.close()
    with tarfile.open(sys.argv[1], "w:xz") as archive:
        for part in ("var/ledger.sqlite", "var/spool", "flat", "solid", "sent"):
            archive.add(Path(name, part), part)
