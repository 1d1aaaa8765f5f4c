"""The plan of some files, made all at once. The node makes the same one a series at a time."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from dicom_node import holds
from dicom_node.holds import Transfer
from dicom_node.planning.jobs import jobs_with_work, jobs_without_work
from dicom_node.planning.planned import PlannedJob
from dicom_node.planning.routes import Route
from dicom_node.planning.stacks import Decision, decide
from dicom_node.reader.instance import Instance
from dicom_node.reader.splitting import stacks_of
from dicom_node.reader.stack import Stack
from segmentation.bundle import Bundle


@dataclass(frozen=True)
class PlannedStack:
    """One stack, the job that it belongs to, and the input that it is used as, if that is known."""

    stack: Stack
    frames: int
    reason: str
    job: PlannedJob
    input: str | None = None

    @property
    def hold(self) -> str | None:
        """The reasons for holding its job that the headers already show.

        The route's `review` is not one.
        """
        return holds.described(self.job.spec.foreseen_holds if self.job.spec else self.job.holds)


def plan(
    instances: Iterable[Instance],
    routes: Sequence[Route],
    bundles: Mapping[str, Bundle],
    *,
    calling_ae: str = "",
    called_ae: str = "",
) -> list[PlannedStack]:
    """Say what becomes of each stack. The stacks of a study may share one job."""
    transfer = Transfer(titles=((calling_ae, called_ae),))
    decisions = [d for s in stacks_of(instances) for d in decide(s, transfer, routes, bundles)]
    planned = {
        decision: PlannedStack(decision.stack, decision.frames, job.reason, job)
        for job, alike in jobs_without_work(decisions)
        for decision in alike
    }
    working = jobs_with_work([d.candidate for d in decisions if d.candidate], bundles)
    jobs = {(job.key, bundles[str(job.model)].digest): job for job in working}
    for decision in decisions:
        if (candidate := decision.candidate) and decision not in planned:
            planned[decision] = _in_job(decision, jobs[candidate.job_key, candidate.digest])
    return [planned[decision] for decision in decisions]


def jobs_of(stacks: Iterable[PlannedStack]) -> list[PlannedJob]:
    """Return the jobs of these stacks, each once, in the order of their first stacks."""
    return list({id(each.job): each.job for each in stacks}.values())


def _in_job(decision: Decision, job: PlannedJob) -> PlannedStack:
    (use,) = (
        u for u in job.series if decision.candidate and u.key == decision.candidate.source.key
    )
    reason = job.reason
    if job.spec and use.input != "image":
        role = f"used as {use.input}" if use.input else use.why
        reason = reason.replace(decision.reason, f"{decision.reason}, {role}", 1)
    return PlannedStack(
        decision.stack, decision.frames, reason, job, use.input if job.spec else None
    )
