"""One soak, on one transport. The models are tiny, as the node is what is on trial."""

import logging
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from pydicom import Dataset

from benchmarks.soak.faults import Fault, killed, possible_faults, worker_killed
from benchmarks.soak.witness import Witness
from dicom_node.demo.pacs import send
from tests.nodes import Node, children, memory
from tests.peers import Redis, free_port
from tests.phantoms import photograph, slices

SECONDS_A_FAULT = 6  # on average, a third of them broken
PATIENCE_SECONDS = 900
CALM_ROUNDS = 5

Stack = list[Dataset]


def soak(
    folder: Path, transport: str, *, images: int, senders: int, faults: int, seed: int, calm: bool
) -> dict[str, object]:
    """With `calm`, as many images follow with no faults, for memory, and then recovery is timed."""
    logging.getLogger("pynetdicom").setLevel(logging.CRITICAL)
    chance, stacks = random.Random(seed), _stacks(images)
    chance.shuffle(stacks)
    with ExitStack() as running:
        pacs = running.enter_context(Witness(free_port()))
        redis = running.enter_context(Redis(folder / "redis")) if transport == "redis" else None
        queue = {"broker": redis.url} if redis else {}
        node = Node(folder, pacs_port=pacs.port, queue=queue, node={"quiet_seconds": 3})
        running.enter_context(node)
        pool = running.enter_context(ThreadPoolExecutor(senders))

        # The senders start together in waves, one just before each fault.
        sending = []
        for wave in range(faults):
            sending += [pool.submit(_insist, node, stack) for stack in stacks[wave::faults]]
            time.sleep(chance.uniform(0, SECONDS_A_FAULT / 3))
            with chance.choice(possible_faults(node, pacs, redis))():
                time.sleep(chance.uniform(0, SECONDS_A_FAULT * 2 / 3))
            time.sleep(SECONDS_A_FAULT / 2)
        for future in sending:
            future.result()
        _settle(node)
        figures: dict[str, object] = {
            "images": sum(map(len, stacks)),
            "faults": faults,
            "jobs": dict(Counter(job.state for job in node.jobs())),
            "lost": pacs.lost(stacks),
            "duplicated": pacs.duplicated(),
            "sent again unchanged": pacs.repeats(),
        }
        if calm:
            figures["node and worker MB, round by round"] = _calm(node, pool, images)
            for name, fault in (("node", killed), ("worker", worker_killed)):
                figures[f"seconds to recover a killed {name}'s job"] = _recovery(
                    node, partial(fault, node)
                )
    return figures


def _stacks(images: int) -> list[Stack]:
    """Four fifths of the images in series of 25 slices, the rest photographs."""
    series = [slices() for _ in range(images * 4 // 5 // 25)]
    return series + [[photograph()] for _ in range(images - 25 * len(series))]


def _insist(node: Node, stack: Stack) -> None:
    """Send each image until it is answered with Success, as a PACS does."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while stack := [i for i, s in zip(stack, send(stack, node.port), strict=True) if s != 0]:
        if time.monotonic() > deadline:
            raise TimeoutError("the node never took an image")
        time.sleep(0.5)


def _settle(node: Node) -> None:
    def settled() -> bool:
        waiting, counts = node.ledger.arrivals.unplanned(), node.ledger.jobs.counts()
        return not (waiting or counts["queued"] or counts["running"] or counts["sending"])

    node.until(settled, PATIENCE_SECONDS)


def _calm(node: Node, pool: ThreadPoolExecutor, images: int) -> list[tuple[int, ...]]:
    rounds = []
    for _ in range(CALM_ROUNDS):
        list(pool.map(partial(_insist, node), _stacks(images // CALM_ROUNDS)))
        _settle(node)
        rounds.append(tuple(memory(p, "VmRSS") >> 20 for p in (node.process.pid, *children(node))))
    return rounds


def _recovery(node: Node, fault: Fault) -> float:
    """From a kill in the middle of a burst until all of it is at the PACS."""
    while True:
        node.send([photograph() for _ in range(10)])
        with fault():
            start = time.monotonic()
        _settle(node)
        if any(job.losses for job in node.jobs()[-10:]):  # else it fell between two jobs
            return round(time.monotonic() - start, 1)
