"""Signs, in the headers, that a stack is not all there."""

import re
from itertools import pairwise
from math import isclose
from statistics import median

from dicom_node.reader.frame import Frame
from dicom_node.reader.stack import Stack

GAP = 1.5  # times the usual step
NEIGHBOURS = 3
FEW_SLICES = 10
SIEMENS_SETTING = re.compile(
    rb"\n(sSliceArray\.lSize|sKSpace\.(?:lImagesPerSlab|ucDimension))\s*=\s*(?:0x)?(\d{1,6})"
)


def incompleteness(stack: Stack) -> str | None:
    """Return the reason why the stack should not be taken as whole, if there is one."""
    if not stack.first.instance.is_sectional:
        return None
    return _gap(stack) or _missing_parts(stack) or _shortfall(stack) or _stragglers(stack)


def _gap(stack: Stack) -> str | None:
    """Describe a gap: a long step where the image numbers skip too, or the steps around are even.

    A change of step that lasts, as in a head CT with thinner slices at the base, is no gap.
    """
    steps = [after - before for before, after in pairwise(stack.heights)]
    counts = [abs(after - before) for before, after in pairwise(map(_ordinal, stack.frames))]
    usual_count = median(counts) if len(counts) > 2 else min(counts, default=0)
    for index, step in enumerate(steps):
        before = steps[max(index - NEIGHBOURS, 0) : index]
        after = steps[index + 1 : index + 1 + NEIGHBOURS]
        for usual in (other for other in before + after if step >= GAP * other):
            numbers_skip = counts[index] > usual_count > 0 and isclose(
                step / usual, counts[index] / usual_count, rel_tol=0.1
            )
            if numbers_skip or (_is_even(usual, before, after) and _same_thickness(stack, index)):
                return (
                    f"a gap of {step:.3g} mm follows slice {index + 1} of {len(stack.frames)}, "
                    f"where the step is {usual:.3g} mm: slices are missing"
                )
    return None


def _ordinal(frame: Frame) -> float:
    return frame.number("InStackPositionNumber") or frame.number("InstanceNumber") or 0


def _is_even(step: float, before: list[float], after: list[float]) -> bool:
    """Whether this step occurs at least twice nearby, and on each side that has any steps."""
    repeats = [
        sum(isclose(other, step, rel_tol=0.03) for other in side)
        for side in (before, after)
        if side
    ]
    return all(repeats) and sum(repeats) >= 2


def _same_thickness(stack: Stack, index: int) -> bool:
    return len({frame.number("SliceThickness") for frame in stack.frames[index : index + 2]}) == 1


def _missing_parts(stack: Stack) -> str | None:
    announced = stack.first.number("InConcatenationTotalNumber") or 0
    if announced and (parts := stack.series.objects) < announced:
        return f"incomplete: only {parts} of the {announced:.0f} parts of the image have arrived"
    return None


def has_all_announced(stack: Stack) -> bool:
    """Whether the scanner announces a number of images, and that many have arrived."""
    return any(announced for _, announced in _counts(stack)) and not _shortfall(stack)


def _shortfall(stack: Stack) -> str | None:
    for arrived, announced in _counts(stack):
        if arrived < announced:
            return (
                f"incomplete: only {arrived} of the {announced:.0f} images "
                "that the header announces have arrived"
            )
    return None


def _counts(stack: Stack) -> list[tuple[int, float]]:
    """Pair each count of images that arrived with the count that the scanner announced.

    A derived series has none, since it merely inherits those attributes.
    """
    frame, in_series = stack.first, len(stack.series.frames)
    if frame.instance.frame_count > 1 or "DERIVED" in frame.type or "MPR" in frame.type:
        return []
    return [
        (in_series, frame.number("ImagesInAcquisition") or 0),
        (len(stack.frames) if stack.series.is_parallel else in_series, _prescribed_slices(frame)),
    ]


def _prescribed_slices(frame: Frame) -> float:
    """The slices that a Philips or Siemens MR protocol asked for; 0 if that is unknown."""
    source = frame.instance.header
    if philips := source.private_number(0x2001, "Philips Imaging DD 001", 0x18):
        return 0 if "PROJECTION IMAGE" in frame.type else philips
    tag = source.private_tag(0x0029, "SIEMENS CSA HEADER", 0x20)
    settings = dict(SIEMENS_SETTING.findall(source.binary(tag))) if tag else {}
    is_slab = settings.get(b"sKSpace.ucDimension") == b"4"
    return int(settings.get(b"sKSpace.lImagesPerSlab" if is_slab else b"sSliceArray.lSize", 0))


def _stragglers(stack: Stack) -> str | None:
    """Describe a few slices that are numbered from the middle of a series whose rest is gone."""
    frames = stack.series.frames
    if len(frames) >= FEW_SLICES or stack.first.instance.frame_count > 1:
        return None
    lowest = min(frame.number("InstanceNumber") or 0 for frame in frames)
    if lowest > min(len(frames), 2):
        return f"incomplete: the series starts at image {lowest:.0f} and has only {len(frames)}"
    return None
