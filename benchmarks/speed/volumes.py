"""An MR series from complete to the PACS, beside the bare forward pass of MONAI's SegResNet."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import torch

from benchmarks.speed.dcmtk import sink, store
from benchmarks.speed.race import Contender, Row, race, timed
from benchmarks.speed.series import mr_series
from benchmarks.speed.stages import breakdown, moments
from dicom_node.ledger.states import State
from kit.needs import shared_data
from kit.nodes import Node, route
from segmentation.bundle import find_bundle

TURNS = 3
BUSY = (State.QUEUED, State.RUNNING, State.SENDING)
PEER_SHAPE = (240, 240, 160)


def volumes(folder: Path, *, model: str) -> Iterator[Row]:
    """One series, with no quiet time."""
    (scan,) = shared_data("brats/test-1mm").rglob("*_t1ce.nii.gz")
    voxels = sitk.GetArrayFromImage(sitk.ReadImage(scan))
    routes = [route(str(find_bundle(model).path.resolve()), "MR")]
    with (
        sink(folder) as pacs,
        Node(folder, pacs_port=pacs.port, routes=routes, node={"quiet_seconds": 0}) as node,
    ):
        ours, theirs = partial(_series, node, voxels), _segresnet()
        ours()
        seconds = race(ours, theirs, turns=TURNS, warm=True)
        note = breakdown(node, node.jobs()[-TURNS:], whole_path=True)
    yield Row("A 240×240×155 MR series, complete to PACS", "MONAI's SegResNet", *seconds, note)


def _series(node: Node, voxels: np.ndarray) -> float:
    """Seconds from the last slice's arrival until the PACS has acknowledged the SEG and report."""
    earlier = len(node.jobs())
    store(mr_series(voxels, node.folder / "sent"), node.port)
    (job,) = node.until(lambda: [job for job in node.jobs()[earlier:] if job.state not in BUSY])
    if job.state != State.DELIVERED:
        raise RuntimeError(f"the series was {job.state}: {job.reason}")
    at = moments(node, job)
    return at["delivered"] - at["received"]


def _segresnet() -> Contender:
    """As sized for BraTS, but with one input channel like ours. It is warmed on a small cube."""
    from monai.networks.nets import SegResNet  # only `make bench` installs it

    network = SegResNet(
        init_filters=16, blocks_down=(1, 2, 2, 4), blocks_up=(1, 1, 1), out_channels=3
    )
    forward = torch.inference_mode()(network.eval())
    forward(torch.rand(1, 1, 32, 32, 32))
    return partial(timed, partial(forward, torch.rand(1, 1, *PEER_SHAPE)))
