"""Deciding, from headers alone, what becomes of each stack."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from dicom_node.planning.completeness import incompleteness
from dicom_node.planning.contrast import shows_enhancement
from dicom_node.planning.kinds import unsuitability, unusual_kind
from dicom_node.planning.matching import mismatch
from dicom_node.planning.order import Order, Outputs, SourceFrame, digest_of
from dicom_node.planning.routes import Route
from dicom_node.reader.instance import SECTIONAL_MODALITIES, Instance
from dicom_node.reader.splitting import stacks_of
from dicom_node.reader.stack import Stack
from segmentation.bundle import Bundle
from segmentation.manifest import Manifest

# A result repeats these as they are, valid or not, so long as each is one value of a sane length.
COPIED_UIDS = (
    "SOPClassUID",
    "SOPInstanceUID",
    "SeriesInstanceUID",
    "StudyInstanceUID",
    "FrameOfReferenceUID",
)


@dataclass(frozen=True)
class Decision:
    """What becomes of one stack: it has an order, has failed, or else is skipped.

    `key` names the stack. It survives late slices, and changes with the patient or study.
    """

    series_uid: str
    key: str
    frames: int
    instances: tuple[Instance, ...]
    summary: str = ""
    reason: str = ""
    route: Route | None = None
    order: Order | None = None
    failed: bool = False


def plan(
    instances: Sequence[Instance], routes: Sequence[Route], bundles: Mapping[str, Bundle]
) -> list[Decision]:
    """One decision a stack. Of two instances with one UID, the later counts."""
    return [_decide(stack, routes, bundles) for stack in stacks_of(instances)]


def _identity(stack: Stack) -> str:
    """A digest of the patient, study and series."""
    people = sorted({instance.identity for instance in stack.instances})
    return digest_of(people, stack.first.instance.series_uid)


def _decide(stack: Stack, routes: Sequence[Route], bundles: Mapping[str, Bundle]) -> Decision:
    instance = stack.first.instance
    unlisted = instance.excess or instance.is_result  # such a stack has only its first frame
    frames = instance.frame_count if unlisted else len(stack.frames)
    key = digest_of(_identity(stack), stack.traits)[:32]
    decision = Decision(instance.series_uid, key, frames, stack.instances, stack.summary)
    if fault := _fault(stack):
        return replace(decision, reason=fault, failed=True)
    if stack.flaw:
        return replace(decision, reason=f"never segmented: {stack.flaw}")
    refusals = []
    for number, route in enumerate(routes, 1):
        name, bundle = f"route {number} ({route.model})", bundles[route.model]
        if refusal := mismatch(route, stack) or _refusal(route, stack, bundle.manifest):
            refusals.append(f"{name}: {refusal}")
            continue
        order = _order(stack, route, bundle)
        reason = f"taken by {name}" + (f", to be held: {order.hold}" if order.hold else "")
        return replace(decision, reason=reason, route=route, order=order)
    why = unusual_kind(stack) or "; ".join(refusals) or "there are no routes"
    return replace(decision, reason=f"no route takes it: {why}")


def _fault(stack: Stack) -> str | None:
    """Why the stack is refused as broken, whatever the routes say."""
    instance = stack.first.instance
    if instance.is_result:
        return None
    if not instance.has_pixels:
        is_image = "Image Storage" in instance.sop_class.name
        return "the image has no pixel data; it may have been cut short" if is_image else None
    if min(instance.frame_shape) < 1:
        return "the image does not say how many rows and columns it has"
    if not instance.sop_class or not instance.header.text("StudyInstanceUID"):
        return "the image has no SOP Class UID or no Study Instance UID"
    written = (stack.first.text(keyword) for keyword in COPIED_UIDS)
    if any("\\" in uid or len(uid) > 2 * 64 for uid in written):
        return "one of the image's UIDs is not a UID"
    if excess := stack.excess:
        return excess
    if instance.modality in SECTIONAL_MODALITIES and stack.first.is_undescribed:
        return "the per-frame functional groups are malformed, or more than the node will read"
    return None


def _refusal(route: Route, stack: Stack, manifest: Manifest) -> str | None:
    """Why a route's model does not get a stack that meets its conditions."""
    if route.unsuited == "skip" and (reason := unsuitability(stack, manifest)):
        return reason
    if manifest.dimensions < stack.dimensions:
        return "the model takes single images, and this is a volume"
    if manifest.dimensions > stack.dimensions and not _is_stray_slice(stack):
        return "the model takes volumes, and this is a single image"
    if not _segments(stack, manifest):
        return "the model needs a series with contrast"
    return None


def _is_stray_slice(stack: Stack) -> bool:
    return len(stack.series.frames) == 1 and incompleteness(stack) is not None


def _segments(stack: Stack, manifest: Manifest) -> tuple[int, ...]:
    wanted = [not segment.needs_contrast for segment in manifest.segments]
    enhanced = not all(wanted) and shows_enhancement(stack.first)
    return tuple(index for index, always in enumerate(wanted) if always or enhanced)


def _order(stack: Stack, route: Route, bundle: Bundle) -> Order:
    manifest, is_volume = bundle.manifest, bundle.manifest.dimensions == 3
    mix = "the series mixes patients or studies" if stack.series.mixes_patients else None
    missing = incompleteness(stack) if is_volume and not mix else None
    doubled = f"{stack.doubled} of its positions have two images" if stack.doubled else None
    doubt = doubled or (unsuitability(stack, manifest) if route.unsuited == "hold" else None)
    return Order(
        model=route.model,
        digest=bundle.digest,
        identity=_identity(stack),
        frames=tuple(
            SourceFrame(
                path=frame.instance.path, sop_uid=frame.instance.sop_uid, number=frame.index + 1
            )
            for frame in stack.frames
        ),
        outputs=Outputs(
            segments=_segments(stack, manifest),
            seg_type=route.seg_type,
            report=is_volume if route.report is None else route.report,
            overlay=not is_volume if route.overlay is None else route.overlay,
        ),
        hold=mix or missing or doubt,
        caveat="INCOMPLETE" if missing else "DOUBTFUL" if doubt else None,
        releasable=not mix and stack.dimensions == manifest.dimensions,
        review=route.review,
    )
