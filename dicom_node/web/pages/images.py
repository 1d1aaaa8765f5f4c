"""A job's series and masks, whole, so that the viewer never waits between slices."""

import gzip
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import APIRouter, HTTPException, Response

from dicom_node.reader.errors import UnreadableError
from dicom_node.web import study
from dicom_node.web.console import Actor, TheConsole
from dicom_node.web.search import job_or_404

router = APIRouter(prefix="/jobs/{job_id}")

BINARY = "application/octet-stream"

_reading = threading.Lock()  # one series' time and memory at most, however many ask


@router.get("/series/{key}")
def series(console: TheConsole, actor: Actor, job_id: int, key: str) -> Response:
    from dicom_node.results.viewing import packed_series  # large, and often never needed

    job = job_or_404(console.ledger, job_id)
    viewable = study.viewable_series(job, console.ledger, console.spool)
    if not (source := next((each.source for each in viewable if each.source.key == key), None)):
        raise HTTPException(404, "the node keeps no such images for this job")
    console.readers.note_look(actor, job_id)
    with _from_the_spool():
        return Response(packed_series(source, root=console.spool), media_type=BINARY)


@router.get("/masks")
def masks(console: TheConsole, actor: Actor, job_id: int) -> Response:
    from dicom_node.results.viewing import packed_masks

    job, outcome = job_or_404(console.ledger, job_id), console.ledger.jobs.outcome(job_id)
    if not (outcome and job.folder):
        raise HTTPException(404, "the node keeps no result for this job")
    console.readers.note_look(actor, job_id)
    with _from_the_spool():
        packed = packed_masks(outcome, folder=study.results_folder(job, console.spool))
    return Response(gzip.compress(packed, 1), 200, {"Content-Encoding": "gzip"}, BINARY)


@contextmanager
def _from_the_spool() -> Iterator[None]:
    try:
        with _reading:
            yield
    except UnreadableError as error:
        raise HTTPException(422, str(error)) from None
    except FileNotFoundError:
        raise HTTPException(404, "the files of this job are gone from the spool") from None
