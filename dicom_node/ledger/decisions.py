"""A person's decision on a job, as the console and the shell both take it."""

from dicom_node.errors import NodeError
from dicom_node.ledger import Ledger
from dicom_node.ledger.audit import Event
from dicom_node.ledger.jobs import Job
from dicom_node.ledger.states import State

REASON = "reason"  # the action of the event that says why a job was discarded
LONGEST_REASON = 300


class OvertakenError(NodeError):
    """Newer images may replace the job, or have, so its result would not be sent."""


def release(ledger: Ledger, job_id: int, actor: str) -> str:
    check_current(ledger, ledger.jobs.get(job_id))
    return ledger.actions.release(job_id, actor)


def discard(ledger: Ledger, job_id: int, actor: str, reason: str = "") -> str:
    if len(reason) > LONGEST_REASON:
        raise NodeError(f"a reason has at most {LONGEST_REASON} characters")
    done = ledger.actions.discard(job_id, actor)
    if reason:
        ledger.audit.record(actor, REASON, reason, job_id=job_id, is_typed=True)
    return done


def check_current(ledger: Ledger, job: Job) -> None:
    if job.state == State.SUPERSEDED:
        successor = f" by job {job.superseded_by}" if job.superseded_by else ""
        raise OvertakenError(f"job {job.id} was not released: it is superseded{successor}")
    if job.state == State.HELD and ledger.search.has_new_images(job):
        raise OvertakenError(
            f"job {job.id} was not released: more of its images are arriving, "
            "and may give a new job in its place"
        )


def last_decision(timeline: list[Event]) -> tuple[Event | None, str]:
    """What a person last did to a job, and the reason that they gave."""
    decision, reason = None, ""
    for event in timeline:
        if event.action in ("released", "discarded", "retried"):
            decision, reason = event, ""
        elif event.action == REASON:
            reason = event.detail
    return decision, reason
