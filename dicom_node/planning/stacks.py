"""Deciding, from headers alone, whether a route takes a stack."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod

from dicom_node import holds
from dicom_node.holds import Holds, Transfer
from dicom_node.planning import identity
from dicom_node.planning.candidate import Candidate, Policy, Quality, Subject
from dicom_node.planning.completeness import has_all_announced, incompleteness
from dicom_node.planning.kinds import fault_of, unsuitability, unusual_kind
from dicom_node.planning.matching import mismatch
from dicom_node.planning.routes import Route
from dicom_node.planning.spec import Outputs, Source, SourceFrame
from dicom_node.reader.sequences import sequences, shows_enhancement
from dicom_node.reader.stack import Stack
from segmentation.bundle import Bundle
from segmentation.manifest import CONTRAST_INPUT, Manifest


@dataclass(frozen=True, eq=False)
class Decision:
    """What becomes of one stack: it is a model's candidate, has failed, or else is skipped."""

    stack: Stack
    subjects: tuple[Subject, ...]
    reason: str
    candidate: Candidate | None = None
    failed: bool = False

    @property
    def frames(self) -> int:
        instance = self.stack.first.instance
        unlisted = instance.excess or instance.is_result  # such a stack has only its first frame
        return instance.frame_count if unlisted else len(self.stack.frames)


def decide(
    stack: Stack, transfer: Transfer, routes: Sequence[Route], bundles: Mapping[str, Bundle]
) -> list[Decision]:
    """Decide what becomes of a stack.

    There are several decisions if it came under AE titles that lead to several routes.
    """
    subjects = identity.subjects_of(stack, sender=transfer.titles[-1][0])
    if fault := fault_of(stack):
        return [Decision(stack, subjects, fault, failed=True)]
    if stack.flaw:
        return [Decision(stack, subjects, f"never segmented: {stack.flaw}")]
    taken, refusals = {}, {}
    for titles in transfer.titles:
        for number, route in enumerate(routes, 1):
            name, manifest = f"route {number} ({route.model})", bundles[route.model].manifest
            refusal = mismatch(route, stack, *titles) or _refusal(route, stack, transfer, manifest)
            if not refusal:
                taken[name] = route
                break
            refusals[name] = f"{name}: {refusal}"
    if not taken:
        why = unusual_kind(stack) or "; ".join(refusals.values()) or "there are no routes"
        return [Decision(stack, subjects, f"no route takes it: {why}")]
    candidates = (
        _candidate(stack, transfer, subjects, name, route, bundles[route.model])
        for name, route in taken.items()
    )
    return [Decision(stack, subjects, f"taken by {each.route}", each) for each in candidates]


def _refusal(route: Route, stack: Stack, transfer: Transfer, manifest: Manifest) -> str | None:
    """Why a route's model does not get a stack that meets its conditions."""
    if route.unsuited == "skip" and (reason := unsuitability(stack, manifest)):
        return reason
    if manifest.dimensions < stack.dimensions:
        return "the model takes single images, and this is a volume"
    if manifest.dimensions > stack.dimensions and not _is_stray_slice(stack, transfer):
        return "the model takes volumes, and this is a single image"
    needs_contrast = all(segment.needs_contrast for segment in manifest.segments)
    if needs_contrast and len(manifest.inputs) == 1 and not shows_enhancement(stack.first):
        return "the model needs a series with contrast"
    return None


def _is_stray_slice(stack: Stack, transfer: Transfer) -> bool:
    return len(stack.series.frames) == 1 and bool(transfer.is_broken or incompleteness(stack))


def _candidate(
    stack: Stack,
    transfer: Transfer,
    subjects: tuple[Subject, ...],
    name: str,
    route: Route,
    bundle: Bundle,
) -> Candidate:
    manifest, first = bundle.manifest, stack.first
    is_volume = manifest.dimensions == 3
    joins_study = is_volume and len(manifest.inputs) > 1 and not route.per_series
    return Candidate(
        source=_source(stack, manifest, _holds(stack, transfer, route, manifest)),
        study=identity.study_of(stack) if joins_study else None,
        route=name,
        model=route.model,
        digest=bundle.digest,
        outputs=Outputs(
            seg_type=route.seg_type,
            report=route.report,
            overlay=not is_volume if route.overlay is None else route.overlay,
            rtstruct=is_volume and route.rtstruct,
        ),
        policy=Policy(review=route.review, send_to=tuple(route.send_to), shadow=route.shadow),
        subjects=subjects,
        frames=len(stack.frames),
        quality=_quality(stack),
        named=bool(first.text("SeriesDescription")),
        checksum=transfer.checksum,
        corrected=transfer.corrected,
    )


def _source(stack: Stack, manifest: Manifest, held: Holds) -> Source:
    first, inputs = stack.first, manifest.inputs
    number = first.instance.header.count("SeriesNumber")
    named = [name for name in sequences(first) if name in inputs]
    if manifest.needs_every_input and not shows_enhancement(first):  # its pixels aren't asked
        named = [name for name in named if name != CONTRAST_INPUT]
    return Source(
        key=identity.stack_key(stack),
        images=identity.images_key(stack),
        label=f"series {number}" if number else "a series with no number",
        frames=tuple(
            SourceFrame(path=f.instance.path, sop_uid=f.instance.sop_uid, number=f.index + 1)
            for f in stack.frames
        ),
        inputs=inputs if len(inputs) == 1 else tuple(named),
        enhanced=shows_enhancement(first),
        holds=held,
    )


def _holds(stack: Stack, transfer: Transfer, route: Route, manifest: Manifest) -> Holds:
    unsuited = unsuitability(stack, manifest) if route.unsuited == "hold" else None
    contents = holds.of_contents(doubled=stack.doubled, unsuited=unsuited)
    if manifest.dimensions < 3:
        return contents
    lacking = holds.of_volume(
        transfer,
        mixed=stack.series.mixes_patients,
        slices=len(stack.frames),
        shortfall=incompleteness(stack),
        all_announced=has_all_announced(stack),
    )
    return lacking + contents


def _quality(stack: Stack) -> Quality:
    first = stack.first
    if first.plane is None:
        return Quality()
    voxel = (*first.plane.spacing, stack.step)
    counts = (*first.instance.frame_shape[:2], len(stack.frames))
    return Quality(
        derived="DERIVED" in first.type or "MPR" in first.type,
        extent=round(min(side * count for side, count in zip(voxel, counts, strict=True))),
        coarsest=round(max(voxel), 1),
        voxel=round(prod(voxel) ** (1 / 3), 1),
        series_number=first.instance.header.count("SeriesNumber"),
    )
