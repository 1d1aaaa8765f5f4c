"""The node's job on DICOM files, with no ledger and no network."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from dicom_node import holds
from dicom_node.job import LoadedModel, make_result
from dicom_node.local.case_result import CaseResult, Output
from dicom_node.planning.planned import PlannedJob, as_used, inputs_of
from dicom_node.results.result import Result
from dicom_node.results.write import write_result


def as_planned(job: PlannedJob, *, case: str, source: Path) -> CaseResult:
    """Describe a job from its plan alone, which is final for a job that has nothing to run."""
    return CaseResult(
        state="failed" if job.failed else "held" if job.holds else "skipped",
        reason=job.reason,
        case=case,
        source=source,
        model=job.model,
        sources=[each.frames[0].path for each in job.spec.sources] if job.spec else (),
        series_uid=(job.series or job.subjects)[0].series_uid,
        inputs=inputs_of(job.series),
        series=[str(use) for use in job.series if use.input != "image"],
        holds=job.holds,
    )


def segment_job(job: PlannedJob, model: LoadedModel, planned: CaseResult) -> CaseResult:
    """Run a planned job, and fill in its result. Raises JobError if the input is broken."""
    assert job.spec
    result, outcome = make_result(job.spec, model, root=Path())
    held = holds.before_sending(outcome.holds, review=job.policy.review)
    uses = as_used(job.series, outcome)
    return replace(
        planned,
        state="held" if held else "segmented",
        reason=holds.described(held) or job.reason,
        source=result.frames[0].instance.path,
        series_uid=uses[0].series_uid,
        inputs=inputs_of(uses),
        series=[str(use) for use in uses if use.input != "image"],
        unused=[str(use) for use in uses if not use.input],
        holds=held,
        notes=outcome.notes,
        findings=result.findings,
        image=result.image,
        write=partial(_write, result),
    )


def _write(result: Result, folder: Path) -> list[Output]:
    return [Output(folder / file.name) for file in write_result(result, folder, ["viewer"])]
