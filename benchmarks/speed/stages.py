"""Where the time of delivered jobs went, by the node's own record."""

from collections.abc import Sequence
from statistics import median

from dicom_node.ledger.jobs import Job
from kit.nodes import Node, children, memory


def breakdown(node: Node, jobs: Sequence[Job], *, whole_path: bool = False) -> str:
    """The median seconds of each stage, and the worker's peak memory."""
    each = [_path(node, job) if whole_path else _work(node, job) for job in jobs]
    stages = ", ".join(f"{stage} {median(job[stage] for job in each):.2f} s" for stage in each[0])
    return f"{stages}; worker {memory(children(node)[0], 'VmHWM') >> 20} MB"


def moments(node: Node, job: Job) -> dict[str, float]:
    """When its last image was received, and when it entered each state."""
    return {event.action: event.time for event in node.ledger.audit.timeline(job.id)}


def _work(node: Node, job: Job) -> dict[str, float]:
    return node.ledger.jobs.outcome(job.id).timings


def _path(node: Node, job: Job) -> dict[str, float]:
    at, work = moments(node, job), _work(node, job)
    return {
        "plan": at["queued"] - at["received"],
        "queue": at["sending"] - at["queued"] - sum(work.values()),
        **work,
        "send": at["delivered"] - at["sending"],
    }
