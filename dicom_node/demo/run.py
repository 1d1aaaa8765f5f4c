"""The demo, from start to saved files."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from pydicom import Dataset
from pydicom.uid import SecondaryCaptureImageStorage, SegmentationStorage

from dicom_node.demo.pacs import StandInPacs, free_port, send
from dicom_node.demo.photograph import photograph_dataset
from dicom_node.errors import NodeError
from dicom_node.ledger import Ledger
from dicom_node.ledger.jobs import Job
from dicom_node.ledger.states import State
from dicom_node.results.preview import preview
from dicom_node.spool.attempt import Attempt
from dicom_node.spool.folder import spool_root

PATIENCE_SECONDS = 300
CONFIG = """
node = {{ port = {node_port}, data_dir = "var" }}
limits = {{ free_disk_mb = 50 }}
peers.pacs = {{ ae_title = "PACS", host = "127.0.0.1", port = {pacs_port} }}
routes = [{{ model = "retinal-vessels", match = {{ Modality = "OP" }}, send_to = ["pacs"] }}]
"""


def retina() -> Dataset:
    """scikit-image's photograph of a healthy left eye (Mikael Häggström, CC0)."""
    return photograph_dataset((files("skimage") / "data" / "retina.jpg").read_bytes())


def run_demo(out: Path, *, on_progress: Callable[[str], None]) -> dict[str, Path]:
    """Returns the files saved under `out`, by what each one is."""
    out.mkdir(parents=True, exist_ok=True)
    photograph = retina()
    with tempfile.TemporaryDirectory() as name, StandInPacs(free_port()) as pacs:
        folder, port = Path(name), free_port()
        with _node(folder, CONFIG.format(node_port=port, pacs_port=pacs.port)) as wait_until:
            wait_until(lambda: send([photograph], port) == [0])
            on_progress("The node has the photograph, and is segmenting it")
            ledger = Ledger(folder / "var")
            wait_until(lambda: _delivered(ledger) is not None)
        picture = _picture(ledger, spool_root(folder / "var"))

    saved = {"a picture of the result": out / "overlay.png"}
    saved["a picture of the result"].write_bytes(picture)
    returned = {dataset.SOPClassUID: dataset for dataset in pacs.received}
    for what, file, dataset in (
        ("the DICOM SEG", "seg.dcm", returned[SegmentationStorage]),
        (
            "an overlay for viewers that draw no SEG",
            "overlay.dcm",
            returned[SecondaryCaptureImageStorage],
        ),
        ("the photograph that was sent", "photograph.dcm", photograph),
    ):
        saved[what] = out / file
        dataset.save_as(saved[what], enforce_file_format=True)
    return saved


@contextmanager
def _node(folder: Path, config: str) -> Iterator[Callable[[Callable[[], bool]], None]]:
    """Run `dicom-node serve`. Gives a function that waits for a condition while it lives."""
    (path := folder / "demo.toml").write_text(config)
    command = [sys.executable, "-P", "-m", "dicom_node", "serve", "--config", str(path)]
    deadline = time.monotonic() + PATIENCE_SECONDS

    def wait_until(condition: Callable[[], bool]) -> None:
        while not condition():
            if node.poll() is not None or time.monotonic() > deadline:
                last_words = (folder / "log").read_text().strip().rpartition("\n")[2]
                raise NodeError(f"the demo's node did not finish: {last_words}")
            time.sleep(0.2)

    with (folder / "log").open("w") as log, subprocess.Popen(command, stderr=log) as node:
        try:
            yield wait_until
        finally:
            node.terminate()


def _delivered(ledger: Ledger) -> Job | None:
    for job in ledger.jobs.each():
        if job.state in (State.FAILED, State.HELD, State.SKIPPED):
            raise NodeError(f"the demo's job is {job.state}: {job.reason}")
    return next(ledger.jobs.each(State.DELIVERED), None)


def _picture(ledger: Ledger, root: Path) -> bytes:
    job = next(ledger.jobs.each(State.DELIVERED))
    spec, outcome = ledger.jobs.spec(job.id), ledger.jobs.outcome(job.id)
    if spec is None or outcome is None:
        raise NodeError("the demo's result is missing from the ledger")
    folder = Attempt(root / str(job.folder), job.attempt).results
    return preview(spec, outcome, root=root, folder=folder)
