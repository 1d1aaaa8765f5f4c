"""Jobs as JSON, for scripts. It only reads."""

from fastapi import APIRouter, Response

from dicom_node.ledger.jobs import Job
from dicom_node.web.console import Actor, TheConsole
from dicom_node.web.search import TheSearch, job_or_404

router = APIRouter(prefix="/api/jobs")

SUBJECT = ("study_uid", "patient_id", "accession", "modality", "description", "scanner", "sender")


@router.get("")
def list_jobs(
    console: TheConsole, search: TheSearch, response: Response
) -> list[dict[str, object]]:
    jobs, older = search.run(console.ledger)
    if older:
        response.headers["Link"] = f'<{router.prefix}{older}>; rel="next"'
    return [_record(job) for job in jobs]


@router.get("/{job_id}")
def show_job(console: TheConsole, actor: Actor, job_id: int) -> dict[str, object]:
    ledger = console.ledger
    job = job_or_404(ledger, job_id)
    console.readers.note_look(actor, job_id)
    return _record(job) | {
        "series": [use.model_dump(exclude={"key"}) for use in ledger.search.series_of(job)],
        "at_peers": ledger.history.at_peers(job),
        "comparisons": [each.summary() for each in ledger.agreements.of(job_id)],
        "outcome": ledger.jobs.outcome(job_id),
        "timeline": ledger.audit.timeline(job_id),
    }


def _record(job: Job) -> dict[str, object]:
    return job.summary() | {key: getattr(job, key) for key in ("decision", *SUBJECT)}
