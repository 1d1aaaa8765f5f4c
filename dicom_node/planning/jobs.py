"""From decisions on stacks to jobs: one for a study, a stack, or a series' skipped stacks."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from dicom_node import holds
from dicom_node.holds import Holds
from dicom_node.planning.candidate import Candidate, Policy
from dicom_node.planning.identity import stack_key
from dicom_node.planning.planned import PlannedJob, SeriesUse
from dicom_node.planning.spec import JobSpec, Model
from dicom_node.planning.stacks import Decision
from dicom_node.planning.study import Choice, choose
from dicom_node.reader.sequences import SHOWN
from dicom_node.reader.splitting import grouped
from dicom_node.records import digest_of
from segmentation.bundle import Bundle
from segmentation.manifest import Manifest


def jobs_without_work(decisions: Sequence[Decision]) -> list[tuple[PlannedJob, list[Decision]]]:
    """The jobs of the stacks that no model gets, each with the decisions that it stands for."""

    def key(decision: Decision) -> str:
        if decision.failed or decision.candidate:
            return stack_key(decision.stack)
        instance = decision.stack.first.instance
        return digest_of(instance.identity, instance.series_uid, decision.reason)[:32]

    idle = (
        d for d in decisions if not d.candidate or holds.has_no_result(d.candidate.source.holds)
    )
    return [(_without_work(key, alike), alike) for key, alike in grouped(idle, key).items()]


def _without_work(key: str, alike: Sequence[Decision]) -> PlannedJob:
    first = alike[0]
    frames = sum({decision.stack: decision.frames for decision in alike}.values())
    job = PlannedJob(key, first.reason, first.subjects, frames, failed=first.failed)
    if first.candidate is None:
        return job
    held = first.candidate.source.holds
    return replace(job, reason=str(holds.described(held)), holds=held, model=first.candidate.model)


def jobs_with_work(
    candidates: Sequence[Candidate],
    bundles: Mapping[str, Bundle],
    *,
    in_use: Collection[str] = (),
    if_incomplete: Holds = (),
) -> list[PlannedJob]:
    """Plan one job for each model and each study or lone stack, however many routes ask for it.

    `in_use` is as for `study.choose`. `if_incomplete` holds a study that lacks inputs.
    """
    jobs = []
    for group in grouped(
        candidates, lambda each: (each.job_key, bundles[each.model].digest)
    ).values():
        stacks = list({each.source.key: each for each in reversed(group)}.values())
        bundle = bundles[group[0].model]
        choice = choose(stacks, bundle.manifest.inputs, in_use=in_use)
        if not choice.is_complete:
            choice = replace(choice, holds=choice.holds + if_incomplete)
        if choice.chosen:
            job = _with_work(choice, group, bundle)
            jobs.append(_if_it_can_run(job, choice, bundle.manifest))
    return jobs


def _with_work(choice: Choice, group: Sequence[Candidate], bundle: Bundle) -> PlannedJob:
    first, keys = choice.chosen[0], {each.source.key for each in choice.chosen}
    here = [each for each in group if each.source.frames]  # the rest were routed long ago
    asking = [each for each in here if each.source.key in keys] or here
    sources = [each.source for each in choice.chosen]
    if len(sources) > 1:
        sources = [
            s.model_copy(update={"holds": holds.of_series(s.label, s.holds)}) for s in sources
        ]
    spec = JobSpec(
        model=first.model,
        digest=bundle.digest,
        made_by=Model.of(bundle.manifest),
        sources=tuple(sources),
        outputs=first.outputs,
        holds=choice.holds,
    )
    routes = " and ".join(dict.fromkeys(each.route for each in asking))
    held = holds.described(spec.foreseen_holds)
    return PlannedJob(
        key=first.job_key,
        reason=f"taken by {routes}" + (f", to be held: {held}" if held else ""),
        subjects=tuple(subject for each in choice.chosen for subject in each.subjects),
        frames=first.frames,
        model=first.model,
        spec=spec,
        series=(
            *(_use(each, "the model tells from its pixels what it is") for each in choice.chosen),
            *(_use(each, f"not used: {why}", used=False) for each, why in choice.left_out),
        ),
        policy=Policy.joined(each.policy for each in asking),
        checksums=_checksums(choice, spec),
        corrected=any(each.corrected for each in asking),
        is_complete=choice.is_complete or first.study is None,
    )


def _if_it_can_run(job: PlannedJob, choice: Choice, manifest: Manifest) -> PlannedJob:
    """Skip the job if its model needs every input, and the headers don't name them all."""
    named = {each.source.inputs for each in choice.chosen}
    lacking = [SHOWN.get(name, name) for name in manifest.inputs if (name,) not in named]
    if not (lacking and manifest.needs_every_input):
        return job
    reason = f"the model needs every input, and no series' header names it {' or '.join(lacking)}"
    return replace(job, reason=reason, spec=None, policy=Policy())


def _use(candidate: Candidate, why: str, *, used: bool = True) -> SeriesUse:
    source = candidate.source
    name = source.inputs[0] if used and len(source.inputs) == 1 else None
    return SeriesUse(
        key=source.key,
        series_uid=candidate.subjects[0].series_uid,
        label=source.label,
        input=name,
        why="" if name else why,
    )


def _checksums(choice: Choice, spec: JobSpec) -> tuple[str, ...]:
    codes = sorted(hold.code for hold in spec.foreseen_holds)
    here = [each for each in choice.chosen if each.source.frames]
    return tuple(
        digest_of(sorted((each.checksum, each.source.inputs) for each in some), codes)
        for some in (here, choice.chosen)
    )
