"""Recognising the jobs that a ledger of format 1 held, whose signatures mean nothing now."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from dicom_node import holds
from dicom_node.ledger import Ledger
from dicom_node.ledger.jobs import Job
from dicom_node.ledger.states import State
from dicom_node.planning.candidate import Candidate
from dicom_node.planning.identity import details_key, study_key
from dicom_node.planning.spec import Model
from dicom_node.reader.errors import UnreadableError
from dicom_node.reader.instance import read_instance
from dicom_node.scheduler.series import ReceivedSeries
from segmentation.bundle import shipped_bundles


def describe_migrated(ledger: Ledger, root: Path) -> None:
    """Read from the spool what format 1 did not record: the images' identity, and the model."""
    for job in ledger.jobs.unversioned():
        outcome, attempt = ledger.jobs.outcome(job.id), job.attempt_in(root)
        if outcome and attempt:
            with suppress(UnreadableError, IndexError):
                header = read_instance(attempt.results / outcome.files[0].name).header
                model = header.items("ContributingEquipmentSequence")[-1]
                name, version = map(model.text, ("ManufacturerModelName", "SoftwareVersions"))
                ledger.jobs.set_model(job.id, Model(name=name, version=version))
    for batch_id, arrivals in ledger.arrivals.undescribed().items():
        details, study = {}, ""
        for arrival in arrivals:
            with suppress(UnreadableError):
                instance = read_instance(root / str(arrival.path))
                details[arrival.id], study = details_key(instance), study_key(instance.header)
        if details:
            ledger.arrivals.describe(batch_id, study, details)


def migrated_job(
    candidate: Candidate, jobs: Sequence[Job], series: ReceivedSeries, ledger: Ledger
) -> Job | None:
    """The one of these migrated jobs that stands for this stack, if any does."""
    if holds.has_no_result(candidate.source.holds):
        return None
    own = (candidate.source.key, candidate.model, candidate.frames)
    for job in reversed(jobs):
        if (job.job_key, job.model, job.frames) != own or job.state == State.SUPERSEDED:
            continue
        if job.state == State.DISCARDED and job.result is None:
            return job if job.signature else None
        if job.result is None:
            return job if candidate.study is None and job.state != State.HELD else None
        if _is_current(job, candidate, series, ledger):
            return job
    return None


def _is_current(job: Job, candidate: Candidate, series: ReceivedSeries, ledger: Ledger) -> bool:
    """The upgrade itself may replace a shipped model, whose results must outlast it."""
    spec, outcome = ledger.jobs.spec(job.id), ledger.jobs.outcome(job.id)
    if spec is None or outcome is None:  # retention has left nothing to compare
        return True
    is_shipped = any(bundle.path.name == job.model for bundle in shipped_bundles())
    is_now_incomplete = holds.is_incomplete(candidate.source.holds) and not outcome.holds
    checksum = series.checksum_of([frame.path for frame in spec.sources[0].frames])
    return (
        (spec.digest == candidate.digest or is_shipped)
        and checksum in (None, candidate.checksum)
        and not (is_now_incomplete and job.state not in (State.DELIVERED, State.DISCARDED))
    )
