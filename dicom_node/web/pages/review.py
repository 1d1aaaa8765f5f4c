"""The worklist: the held results, the oldest first."""

from functools import lru_cache

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from dicom_node.ledger.patients import patient_of
from dicom_node.web.console import TheConsole, TheUser
from dicom_node.web.logins import Notice
from dicom_node.web.render import REFRESH, page, tell

router = APIRouter(prefix="/review")

SHOWN = 100

_patient_of = lru_cache(2 * SHOWN)(patient_of)  # a job that changes is another key


@router.get("")
def worklist(request: Request, console: TheConsole, user: TheUser) -> Response:
    ledger = console.ledger
    if REFRESH not in request.headers:
        console.readers.leave(user.name)
    jobs = ledger.search.oldest_held(SHOWN)
    return page(
        request,
        "review.html",
        rows=[(job, _patient_of(job, ledger, console.spool)) for job in jobs],
        readers=console.readers.others(user.name),
    )


@router.get("/next")
def open_next(request: Request, console: TheConsole, user: TheUser, after: int = 0) -> Response:
    if job_id := console.readers.take_next(user.name, after=after):
        return RedirectResponse(f"/jobs/{job_id}", 303)
    return tell(request, Notice("no other result is free to be read"), then="/review")
