"""The list of jobs, and of the series that have none yet."""

from functools import lru_cache

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from dicom_node.ledger.patients import Patient, patient_in
from dicom_node.ledger.search import Arriving
from dicom_node.ledger.states import State
from dicom_node.web.console import Console, TheConsole, TheUser
from dicom_node.web.pages.login import home_of
from dicom_node.web.render import page
from dicom_node.web.search import JobSearch

router = APIRouter()

ARRIVING_SHOWN, ARRIVING_SEARCHED = 5, 1000

_patient_in = lru_cache(ARRIVING_SEARCHED)(patient_in)  # a file in the spool never changes


@router.get("/")
def home(user: TheUser) -> Response:
    return RedirectResponse(home_of(user), 303)


@router.get("/jobs")
def list_jobs(request: Request, console: TheConsole, user: TheUser) -> Response:
    ledger = console.ledger
    search, error = JobSearch.typed(request)
    jobs, older = ([], None) if error else search.run(ledger)
    refusals = ledger.audit.refusals() if user.is_admin else []
    arriving, arriving_count = _arriving(console, search)
    return page(
        request,
        "jobs.html",
        search=search,
        error=error,
        jobs=jobs,
        older=older,
        states={"": "any"} | {state.value: state.value for state in State},
        counts=ledger.jobs.counts(),
        arriving=arriving,
        arriving_count=arriving_count,
        refusal=next((r for r in refusals if ledger.now() - r.time < 86400), None),
    )


def _arriving(console: Console, search: JobSearch) -> tuple[list[tuple[Arriving, Patient]], int]:
    """The first few that the search finds, and how many it finds. Their names are in the files."""

    def named(series: Arriving) -> tuple[Arriving, Patient]:
        return series, (series.path and _patient_in(console.spool / series.path)) or Patient()

    found = console.ledger.search.arriving(limit=ARRIVING_SEARCHED)
    if search.q or search.patient or search.accession:
        found = [series for series, patient in map(named, found) if search.finds(patient)]
    return list(map(named, found[:ARRIVING_SHOWN])), len(found)
