"""Photographs from C-STORE to the PACS, beside the bare forward pass of the paper's network."""

import tomllib
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import torch

from benchmarks.speed.dcmtk import sink, store
from benchmarks.speed.race import Contender, Row, race, timed
from benchmarks.speed.stages import breakdown
from dicom_node.demo.photograph import photograph_dataset
from dicom_node.ledger.states import State
from dicom_node.worker.settings import THREAD_LIMITS
from kit.needs import shared_data
from kit.nodes import Node, route
from kit.phantoms import save
from segmentation.network.unet import AdaptiveUNet, NetworkInput
from segmentation.plans import Architecture

BATCH = 20
PAPER = Path(__file__).resolve().parents[2] / "config/recipes/paper-retina.toml"
ROUTES = [route("retinal-vessels", "OP")]


def photographs(folder: Path) -> Iterator[Row]:
    with sink(folder) as pacs, Node(folder, pacs_port=pacs.port, routes=ROUTES) as node:
        for name, work in (("chase", "A CHASE photograph"), ("hrf", "An 8-megapixel photograph")):
            seconds = race(partial(_batch, node, name), _paper_network())
            note = breakdown(node, node.jobs()[-BATCH:])
            yield Row(f"{work}, C-STORE to PACS", "Paper's network", *seconds, note)


def two_workers(folder: Path) -> Iterator[Row]:
    with sink(folder) as pacs:
        settings = {
            "pacs_port": pacs.port,
            "routes": ROUTES,
            "environment": dict.fromkeys(THREAD_LIMITS, "1"),
        }
        with (
            Node(folder / "two", queue={"workers": 2}, **settings) as two,
            Node(folder / "one", **settings) as one,
        ):
            seconds = race(partial(_batch, two, "chase"), partial(_batch, one, "chase"))
    yield Row("A CHASE photograph, two workers of one thread", "One such worker", *seconds)


def _batch(node: Node, name: str) -> float:
    """Seconds for each of a batch of new photographs, until the PACS has all their results."""
    images = sorted(shared_data(f"fundus/{name}/test/images").iterdir())
    datasets = [photograph_dataset(path.read_bytes()) for path in islice(cycle(images), BATCH)]
    files, goal = save(datasets, node.folder / "sent"), len(node.jobs()) + BATCH

    def work() -> None:
        store(files, node.port)
        node.until(lambda: node.ledger.jobs.counts()[State.DELIVERED] == goal)

    return timed(work) / BATCH


def _paper_network() -> Contender:
    """32 to 512 filters at 512×512, with its DPG, in eager PyTorch's usual layout."""
    architecture = Architecture(**tomllib.loads(PAPER.read_text())["architecture"])
    network = AdaptiveUNet(architecture, dimensions=2, channels=3, segments=1).eval()
    network.to(memory_format=torch.contiguous_format)
    image = torch.rand(1, 3, 512, 512)

    @torch.inference_mode()
    def forward() -> None:
        network(NetworkInput(image, network.prior(image), image[None], network.slots(())))

    return partial(timed, forward)
