"""One job: its images, what a reviewer must know of it, and what can be done to it."""

import threading
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from dicom_node.errors import NodeError
from dicom_node.ledger import Ledger, decisions
from dicom_node.ledger.actions import RETRIABLE
from dicom_node.ledger.jobs import Job
from dicom_node.ledger.patients import patient_of
from dicom_node.ledger.states import UNFINISHED, State
from dicom_node.records import digest_of
from dicom_node.web import study
from dicom_node.web.console import Actor, TheConsole, TheUser
from dicom_node.web.forms import Field
from dicom_node.web.logins import Notice
from dicom_node.web.render import REFRESH, page, tell
from dicom_node.web.search import job_or_404

router = APIRouter(prefix="/jobs/{job_id}")

RELATED_SHOWN = 20
REASONS = (
    "It marks what is not there",
    "It misses a finding",
    "Its outline is too far off",
    "The images are wrong or unsuitable",
    "Another reason",
)

Action = Literal["retry", "release", "discard"]

_deciding = threading.Lock()  # of two decisions at one moment, the second sees the first


@router.get("")
def show_job(
    request: Request,
    console: TheConsole,
    user: TheUser,
    actor: Actor,
    job_id: int,
    follow: bool = False,
) -> Response:
    """With `follow`, the page leads on to the job that replaces this one, once there is one."""
    ledger, spool = console.ledger, console.spool
    job, outcome = job_or_404(ledger, job_id), ledger.jobs.outcome(job_id)
    if follow and job.state == State.SUPERSEDED and job.superseded_by:
        why = f"this is job {job.superseded_by}, which replaces job {job_id}: read it afresh"
        if REFRESH in request.headers:  # the page reloads when it is redirected
            return RedirectResponse("/jobs", 303)
        return tell(request, Notice(why, ok=False), then=f"/jobs/{job.superseded_by}")
    console.readers.note_look(actor, job_id)
    if job.state == State.HELD:
        console.readers.read(user.name, job_id)
    timeline = ledger.audit.timeline(job_id)
    is_ready = outcome or job.state == State.FAILED
    return page(
        request,
        "job.html",
        job=job,
        outcome=outcome,
        seen=_as_seen(job),
        patient=patient_of(job, ledger, spool),
        viewable=study.viewable_series(job, ledger, spool) if is_ready else [],
        comparisons=ledger.agreements.of(job_id),
        shadow_runs=ledger.shadows.of(job_id),
        sent=study.at_peers(job, ledger),
        reader=console.readers.others(user.name).get(job_id),
        has_new_images=job.state in UNFINISHED and ledger.search.has_new_images(job),
        timeline=timeline,
        decision=decisions.last_decision(timeline),
        deliveries=ledger.deliveries.of(job_id),
        at_peers=ledger.history.at_peers(job),
        series=ledger.search.series_of(job),
        related=ledger.search.related(job, limit=RELATED_SHOWN),
        reasons=REASONS,
        can_release=job.state == State.HELD and outcome is not None,
        can_retry=job.state in RETRIABLE,
        can_discard=job.state in UNFINISHED,
    )


@router.post("/{action}")
def decide(
    request: Request,
    console: TheConsole,
    user: TheUser,
    actor: Actor,
    job_id: int,
    action: Action,
    seen: Field = "",
    reason: Field = "",
    note: Field = "",
) -> Response:
    """A decision on a held job opens the next one."""
    ledger, here = console.ledger, f"/jobs/{job_id}"
    try:
        with _deciding:
            job = job_or_404(ledger, job_id)
            if action == "release":
                decisions.check_current(ledger, job)
            if seen and seen != _as_seen(job):
                raise NodeError(_what_happened(ledger, job))
            why = ": ".join(filter(None, (reason.strip(), note.strip())))
            done = _carry_out(ledger, action, job_id, actor, why)
    except decisions.OvertakenError as error:
        return tell(request, Notice(str(error), ok=False), then=f"{here}?follow=1")
    except NodeError as error:
        return tell(request, Notice(str(error), ok=False), then=here)
    if job.state != State.HELD:
        return tell(request, Notice(done), then=here)
    if following := console.readers.take_next(user.name, after=job_id):
        return tell(request, Notice(f"{done}; this is the next"), then=f"/jobs/{following}")
    return tell(request, Notice(f"{done}; no other result is free to be read"), then=here)


def _carry_out(ledger: Ledger, action: Action, job_id: int, actor: str, why: str) -> str:
    if action == "release":
        return decisions.release(ledger, job_id, actor)
    if action == "discard":
        if not why:
            raise NodeError(f"job {job_id} was not discarded: give a reason")
        return decisions.discard(ledger, job_id, actor, why)
    return ledger.actions.retry(job_id, actor)


def _as_seen(job: Job) -> str:
    """What a decision rests on: the job's state, and for a held one its result and holds."""
    state = "working" if job.state in (State.QUEUED, State.RUNNING) else job.state
    return digest_of(state, job.state == State.HELD and (job.result, job.reason))[:16]


def _what_happened(ledger: Ledger, job: Job) -> str:
    decision, _ = decisions.last_decision(ledger.audit.timeline(job.id))
    by = f", and was {decision.action} by {decision.actor}" if decision else ""
    return f"nothing was done: job {job.id} has changed since you looked; it is {job.state}{by}"
