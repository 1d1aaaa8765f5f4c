"""A job's result, drawn on one of its frames."""

import threading

from fastapi import APIRouter, HTTPException, Response

from dicom_node.planning.outcome import reference_of
from dicom_node.reader.errors import UnreadableError
from dicom_node.spool.attempt import Attempt
from dicom_node.spool.folder import spool_root
from dicom_node.web.console import TheConsole
from dicom_node.web.search import job_or_404

router = APIRouter()

_drawing = threading.Lock()  # one picture's time and memory at most, however many ask


@router.get("/jobs/{job_id}/picture")
def picture(console: TheConsole, job_id: int, frame: int | None = None) -> Response:
    """`frame` counts from 0. The X-Frame header says which one was drawn."""
    from dicom_node.results.preview import preview, telling_frame  # large, and often never needed

    ledger, root = console.ledger, spool_root(console.node.data_dir)
    job, spec = job_or_404(ledger, job_id), ledger.jobs.spec(job_id)
    outcome = ledger.jobs.outcome(job_id)
    if not (spec and job.folder and (count := len(reference_of(spec, outcome).frames))):
        raise HTTPException(404, "the node keeps no images for this job")
    if frame is not None and not 0 <= frame < count:
        raise HTTPException(404, f"the frames of this job are 0 to {count - 1}")
    folder = Attempt(root / job.folder, job.attempt).results
    try:
        with _drawing:
            if frame is None:
                frame = telling_frame(outcome, folder=folder) if outcome else count // 2
            png = preview(spec, outcome, root=root, folder=folder, frame=frame)
    except UnreadableError as error:
        raise HTTPException(422, str(error)) from None
    except FileNotFoundError:
        raise HTTPException(404, "the files of this job are gone from the spool") from None
    return Response(png, media_type="image/png", headers={"X-Frame": str(frame)})
