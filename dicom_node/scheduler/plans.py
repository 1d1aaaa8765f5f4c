"""The jobs that a batch calls for: the shared plan, a series or a study at a time."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from dicom_node import holds
from dicom_node.config.schema import Config
from dicom_node.ledger import Ledger
from dicom_node.ledger.batches import Batch
from dicom_node.ledger.corrections import ReceivedSeg
from dicom_node.ledger.states import State
from dicom_node.planning.candidate import Candidate, Subject
from dicom_node.planning.identity import LONGEST_TEXT, subject_of
from dicom_node.planning.jobs import jobs_with_work, jobs_without_work
from dicom_node.planning.planned import PlannedJob
from dicom_node.planning.stacks import decide
from dicom_node.reader.instance import Instance
from dicom_node.reader.segmentations import Segmentation
from dicom_node.reader.splitting import stacks_of
from dicom_node.scheduler.migrated import migrated_job
from dicom_node.scheduler.series import ReceivedSeries, TooLargeError


@dataclass
class BatchPlan:
    """The arguments of `Plans.apply`, and the SEGs that are in the batch."""

    jobs: list[PlannedJob]
    candidates: list[Candidate] | None
    migrated: dict[str, int] = field(default_factory=dict)
    segs: list[ReceivedSeg] = field(default_factory=list)


def plan_series(batch: Batch, config: Config, ledger: Ledger, root: Path) -> BatchPlan:
    """Plan the jobs of a series, and the candidates that it offers to its study."""
    series = ReceivedSeries(batch, ledger, root)
    try:
        series.read()
    except TooLargeError as error:
        subject = subject_of(series.instances[0], "") if series.instances else None
        job = failure(batch, ledger, str(error), frames=len(series.latest), subject=subject)
        return BatchPlan([replace(job, failed=error.failed)], [])
    decisions = [
        decision
        for stack in stacks_of(series.instances)
        for decision in decide(stack, series.transfer(stack), config.routes, config.bundles)
    ]
    candidates, migrated = [], {}
    earlier = [job for job in ledger.jobs.of_batch(batch.id) if job.migrated]
    for candidate in (_in_spool(each.candidate, root) for each in decisions if each.candidate):
        stands = migrated_job(candidate, earlier, series, ledger)
        if stands or ledger.history.sent_by_format_1(candidate.source.key, candidate.model):
            candidate = candidate.model_copy(update={"study": None})  # it has a result of its own
        if stands:
            migrated[jobs_with_work([candidate], config.bundles)[0].signature] = stands.id
        candidates.append(candidate)
    jobs = [
        *_broken(series, ledger),
        *(job for job, _ in jobs_without_work(decisions)),
        *jobs_with_work([each for each in candidates if not each.study], config.bundles),
    ]
    is_gone = not series.instances and any(not each.moved_by for each in series.latest)
    offered = None if is_gone else [each for each in candidates if each.study]
    segs = [_received(each, series) for each in series.instances if each.modality == "SEG"]
    return BatchPlan(jobs, offered, migrated, segs)


def plan_study(batch: Batch, config: Config, ledger: Ledger) -> BatchPlan:
    candidates = [each for each in ledger.studies.candidates(batch) if each.model in config.bundles]
    usable = (each for each in candidates if not holds.has_no_result(each.source.holds))
    here = {each.model for each in usable if each.source.frames}  # the others' are all gone
    earlier = [job for job in ledger.jobs.of_batch(batch.id) if job.state != State.SUPERSEDED]
    missed = ledger.arrivals.missed_series(batch)
    lacking = f"{missed} series broke off or were refused, and have not come again"
    jobs = jobs_with_work(
        [each for each in candidates if each.model in here],
        config.bundles,
        in_use={
            use.key for job in earlier[-len(config.bundles) :] for use in job.uses if use.input
        },
        if_incomplete=holds.of_lacking_input(lacking if missed else None),
    )
    return BatchPlan(jobs, [])


def failure(
    batch: Batch, ledger: Ledger, reason: str, *, frames: int = 1, subject: Subject | None = None
) -> PlannedJob:
    """A failed job for a batch whose headers can't be read, under the names that it had before."""
    if subject is None:
        senders = [arrival.calling_ae for arrival in ledger.arrivals.of(batch.id)[-1:]]
        subject = ledger.search.last_subject(batch) or Subject(sender="".join(senders))
    subject = subject.model_copy(update={"series_uid": batch.series_uid[:LONGEST_TEXT]})
    return PlannedJob(batch.key[:LONGEST_TEXT], reason, (subject,), frames, failed=True)


def _broken(series: ReceivedSeries, ledger: Ledger) -> list[PlannedJob]:
    reasons = [reason for _, reason in series.unreadable]
    reasons += ["its images are gone from the spool: send them again"] * len(series.lost)
    return [
        failure(series.batch, ledger, reason, frames=reasons.count(reason))
        for reason in dict.fromkeys(reasons)
    ]


def _received(seg: Instance, series: ReceivedSeries) -> ReceivedSeg:
    subject = subject_of(seg, "")
    return ReceivedSeg(
        checksum=str(series.checksums[seg.sop_uid]),
        path=str(seg.path.relative_to(series.root)),
        sop_uid=seg.sop_uid[:LONGEST_TEXT],
        study_uid=subject.study_uid,
        patient_id=subject.patient_id,
        made=" ".join(Segmentation(seg).created)[:LONGEST_TEXT],
    )


def _in_spool(candidate: Candidate, root: Path) -> Candidate:
    """Make a candidate's paths relative to the spool, which another host may mount elsewhere."""
    frames = tuple(
        frame.model_copy(update={"path": frame.path.relative_to(root)})
        for frame in candidate.source.frames
    )
    source = candidate.source.model_copy(update={"frames": frames})
    return candidate.model_copy(update={"source": source})
