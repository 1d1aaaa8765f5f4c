"""The list of jobs, and one job with what can be done to it."""

from functools import partial
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from dicom_node.ledger.actions import RETRIABLE
from dicom_node.ledger.states import UNFINISHED, State
from dicom_node.web.console import Actor, TheConsole
from dicom_node.web.render import act, page
from dicom_node.web.search import TheSearch, job_or_404

router = APIRouter()

ARRIVING_SHOWN, RELATED_SHOWN = 5, 20


@router.get("/")
def home() -> Response:
    return RedirectResponse("/jobs", 303)


@router.get("/jobs")
def list_jobs(request: Request, console: TheConsole, search: TheSearch) -> Response:
    ledger = console.ledger
    jobs, older = search.run(ledger)
    return page(
        request,
        "jobs.html",
        search=search,
        jobs=jobs,
        older=older,
        states={"": "any"} | {state.value: state.value for state in State},
        counts=ledger.jobs.counts(),
        arriving=ledger.search.arriving(limit=ARRIVING_SHOWN),
        arriving_count=ledger.statistics.arriving(),
        waiting_studies=ledger.search.waiting_studies(),
        refusal=next((r for r in ledger.audit.refusals() if ledger.now() - r.time < 86400), None),
    )


@router.get("/jobs/{job_id}")
def show_job(request: Request, console: TheConsole, job_id: int) -> Response:
    ledger = console.ledger
    job, outcome = job_or_404(ledger, job_id), ledger.jobs.outcome(job_id)
    related = ledger.search.related(job, limit=RELATED_SHOWN)
    return page(
        request,
        "job.html",
        job=job,
        outcome=outcome,
        has_picture=bool(job.folder and (outcome or job.state == State.FAILED)),
        timeline=ledger.audit.timeline(job_id),
        deliveries=ledger.deliveries.of(job_id),
        at_peers=ledger.history.at_peers(job),
        series=ledger.search.series_of(job),
        related=related,
        sent_before={other.id: at for other in related if (at := ledger.history.at_peers(other))},
        can_release=job.state == State.HELD and outcome is not None,
        can_retry=job.state in RETRIABLE,
        can_discard=job.state in UNFINISHED,
    )


@router.post("/jobs/{job_id}/{action}")
def steer(
    request: Request,
    console: TheConsole,
    actor: Actor,
    job_id: int,
    action: Literal["retry", "release", "discard"],
) -> Response:
    job_or_404(console.ledger, job_id)
    move = getattr(console.ledger.actions, action)
    return act(request, partial(move, job_id, actor), then=f"/jobs/{job_id}")
