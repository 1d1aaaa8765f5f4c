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

from dicom_node.demo.pacs import send
from kit.nodes import Node, children, memory, route
from kit.peers import Redis, free_port
from kit.phantoms import Geometry, photograph, slices
from kit.soak.faults import Fault, killed, possible_faults, worker_killed
from kit.soak.witness import Witness
from kit.studies import study_of

SECONDS_A_FAULT = 6  # on average, a third of them broken
PATIENCE_SECONDS = 900
CALM_ROUNDS = 5
WAITS = {"quiet_seconds": 3, "study_quiet_seconds": 10}
ROUTES = [
    route("flat", "OP"),
    route("solid", "MR", match={"SeriesDescription": "T1 phantom"}),
    route("study", "MR"),
]

Stack = list[Dataset]
Case = list[Stack]  # the stacks that must end in one SEG


def soak(
    folder: Path, transport: str, *, images: int, senders: int, faults: int, seed: int, calm: bool
) -> dict[str, object]:
    """With `calm`, as many images follow with no faults, for memory, and then recovery is timed."""
    logging.getLogger("pynetdicom").setLevel(logging.CRITICAL)
    rng, cases = random.Random(seed), _cases(images)
    stacks = _stacks(cases)  # shuffled, so that a study's series come far apart
    rng.shuffle(stacks)
    with ExitStack() as running:
        pacs = running.enter_context(Witness(free_port()))
        redis = running.enter_context(Redis(folder / "redis")) if transport == "redis" else None
        queue = {"broker": redis.url} if redis else {}
        node = Node(folder, pacs_port=pacs.port, queue=queue, routes=ROUTES, node=WAITS)
        running.enter_context(node)
        pool = running.enter_context(ThreadPoolExecutor(senders))

        # The senders start together in waves, one just before each fault.
        sending = []
        for wave in range(faults):
            sending += [pool.submit(_insist, node, stack) for stack in stacks[wave::faults]]
            time.sleep(rng.uniform(0, SECONDS_A_FAULT / 3))
            with rng.choice(possible_faults(node, pacs, redis))():
                time.sleep(rng.uniform(0, SECONDS_A_FAULT * 2 / 3))
            time.sleep(SECONDS_A_FAULT / 2)
        for future in sending:
            future.result()
        _settle(node)
        released = _release_broken_off(node)
        figures: dict[str, object] = {
            "images": sum(map(len, stacks)),
            "studies": sum(len(case) > 1 for case in cases),
            "faults": faults,
            "jobs": dict(Counter(job.state for job in node.jobs())),
            "held after a kill just before the association's release": released,
            "lost": pacs.lost([[image for stack in case for image in stack] for case in cases]),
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


def _cases(images: int) -> list[Case]:
    """Two fifths of the images in studies of four series, as many in lone ones, and photographs."""
    studies = [list(study_of(geometry=Geometry()).values()) for _ in range(images * 2 // 5 // 100)]
    series = [[slices()] for _ in range(images * 4 // 5 // 25 - 4 * len(studies))]
    rest = images - 100 * len(studies) - 25 * len(series)
    return [*studies, *series, *([[photograph()]] for _ in range(rest))]


def _stacks(cases: list[Case]) -> list[Stack]:
    return [stack for case in cases for stack in case]


def _insist(node: Node, stack: Stack) -> None:
    """Send each image until it is answered with Success, as a PACS does."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while stack := [i for i, s in zip(stack, send(stack, node.port), strict=True) if s != 0]:
        if time.monotonic() > deadline:
            raise TimeoutError("the node never took an image")
        time.sleep(0.5)


def _settle(node: Node) -> None:
    def settled() -> bool:
        waiting, counts = node.ledger.batches.unplanned(limit=1), node.ledger.jobs.counts()
        return not (waiting or counts["queued"] or counts["running"] or counts["sending"])

    node.until(settled, PATIENCE_SECONDS)


def _release_broken_off(node: Node) -> int:
    """Release, as a person would, each whole series of which the node cannot know that it is.

    That is so if the node was killed after the last image's Success, and before the release.
    """
    held = [j for j in node.jobs() if j.state == "held" and "broke off the association" in j.reason]
    for job in held:
        node.ledger.actions.release(job.id, "soak")
    _settle(node)
    return len(held)


def _calm(node: Node, pool: ThreadPoolExecutor, images: int) -> list[tuple[int, ...]]:
    rounds = []
    for _ in range(CALM_ROUNDS):
        list(pool.map(partial(_insist, node), _stacks(_cases(images // CALM_ROUNDS))))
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
