"""From the objects of one series to its stacks."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import TypeVar

from dicom_node.reader.frame import Frame, frames_of
from dicom_node.reader.instance import Instance
from dicom_node.reader.plane import Vector, dot
from dicom_node.reader.stack import Series, Stack

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

SAME_VALUE = 1e-3  # of a direction cosine, and of a pixel spacing in mm
SAME_POSITION = 0.05  # of a pixel
MOST_PHOTOGRAPHS = 16  # in one object; more are a film
RECENT_LAYOUTS = 64
# These may vary a little along one volume, so they split only frames that share positions.
CONTRASTS: tuple[Callable[[Frame], Hashable], ...] = (
    lambda frame: frame.type,
    lambda frame: frame.echo_time,
    lambda frame: frame.b_value,
    lambda frame: frame.numbers("InversionTimes") or frame.numbers("InversionTime"),
    lambda frame: frame.text("ConvolutionKernel"),
    lambda frame: frame.number("SliceThickness"),
    lambda frame: frame.text("StackID"),
)
CLOCKS = ("TemporalPositionIndex", "TemporalPositionIdentifier", "AcquisitionNumber")


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def stacks_of(instances: Iterable[Instance]) -> Iterator[Stack]:
    """Sort objects of any number of series into stacks. Of two with one UID, the later counts.

    An object that is no source image is listed, with a flaw, only if its series has none.
    """
    latest = {instance.sop_uid: instance for instance in instances}
    for series in grouped(latest.values(), lambda instance: instance.series_uid).values():
        if images := [each for each in series if each.has_pixels and not each.is_result]:
            yield from _split(images)
        else:
            yield from map(_no_source, series)


def _no_source(instance: Instance) -> Stack:
    frames = (Frame(instance),)
    flaw = "a segmentation or other result" if instance.is_result else "not an image"
    return Stack(frames, (instance.sop_uid,), Series(frames), flaw=flaw)


def _split(images: Sequence[Instance]) -> Iterator[Stack]:
    """Slices are split together, and each object that is whole on its own."""
    frames = {image: frames_of(image) for image in images}
    wholes = [image for image in images if image.is_whole]
    if len({frames[image][0].number(CLOCKS[0]) for image in wholes if image.is_sectional}) > 1:
        wholes = [image for image in wholes if not image.is_sectional]  # a volume a time point
    for image in wholes:
        series = Series(tuple(frames.pop(image)))
        yield from (_sections if image.is_sectional else _pictures)(series, image.sop_uid)
    yield from _sections(Series(tuple(frame for own in frames.values() for frame in own)), "")


def _pictures(series: Series, name: str) -> Iterator[Stack]:
    image = series.frames[0].instance
    if len(series.frames) > (MOST_PHOTOGRAPHS if image.modality == "OP" else 1):
        yield Stack(series.frames, (name,), series, flaw="a cine loop, or frames with no geometry")
    else:
        yield from (Stack((frame,), (name, frame.index), series) for frame in series.frames)


def _sections(series: Series, name: str) -> Iterator[Stack]:
    layouts: list[Vector] = []
    for traits, frames in grouped(series.frames, lambda frame: _traits(frame, layouts)).items():
        stack = Stack(tuple(frames), (name, *traits), series)
        if flaw := _flaw(stack):
            yield replace(stack, flaw=flaw)
        elif series.mixes_patients:
            yield stack
        else:
            yield from _untangled(stack, CONTRASTS)


def _traits(frame: Frame, layouts: list[Vector]) -> tuple[object, ...]:
    """What always separates stacks. Layouts that differ only by rounding count as the first."""
    layout: Vector = ()
    if frame.plane:
        own = frame.plane.orientation + frame.plane.spacing
        close = (known for known in layouts[-RECENT_LAYOUTS:] if _same(known, own))
        if (layout := next(close, own)) is own:
            layouts.append(own)
    return (
        tuple(round(value, 3) + 0.0 for value in layout),
        frame.instance.frame_shape,
        frame.number("EchoNumbers") or 1.0,
        frame.component,
        frame.flavours,
    )


def _same(first: Vector, second: Vector) -> bool:
    return all(abs(a - b) <= SAME_VALUE for a, b in zip(first, second, strict=True))


def _flaw(stack: Stack) -> str | None:
    if _is_mosaic(stack.first):
        return "a mosaic, which tiles many slices in one image"
    if stack.first.plane is None:
        return "no usable position, orientation or pixel spacing"
    references = {frame.text("FrameOfReferenceUID") for frame in stack.frames}
    if references == {""}:
        return "no frame of reference, without which a SEG can't be placed"
    if len(references) > 1 and not stack.series.mixes_patients:
        return "its slices are in different frames of reference"
    return None


def _is_mosaic(frame: Frame) -> bool:
    """Whether it says so, counts its tiles, or is echo-planar and far wider than was acquired."""
    tiles = frame.instance.header.private_number(0x0019, "SIEMENS MR HEADER", 0x0A) or 0
    acquired = max(frame.numbers("AcquisitionMatrix"), default=0)
    oversized = (
        "EP" in frame.texts("ScanningSequence")
        and "SIEMENS" in frame.text("Manufacturer").upper()
        and 0 < 3 * acquired <= frame.instance.frame_shape[1]
    )
    return "MOSAIC" in frame.type or tiles > 1 or oversized


def _untangled(stack: Stack, contrasts: Sequence[Callable[[Frame], Hashable]]) -> Iterator[Stack]:
    """Stacks with one frame at each position, in order."""
    positions = _by_position(stack.frames)
    shared = [frames for frames in positions if len(frames) > 1]
    if 2 * len(shared) < len(positions):
        ordered = tuple(frames[-1] for frames in positions)
        yield from _passes(replace(stack, frames=ordered, doubled=len(shared)))
        return
    for index, contrast in enumerate(contrasts):
        if all(len(set(map(contrast, frames))) > 1 for frames in shared):
            for trait, frames in grouped(stack.frames, contrast).items():
                part = replace(stack, frames=tuple(frames), traits=(*stack.traits, trait))
                yield from _untangled(part, contrasts[index + 1 :])
            return
    turns = (turn for frames in positions for turn in enumerate(sorted(frames, key=_moment)))
    points = grouped(turns, lambda turn: turn[0]).values()
    yield from _time_points(stack, [[frame for _, frame in point] for point in points])


def _moment(frame: Frame) -> list[float]:
    return [frame.number(keyword) or 0 for keyword in (*CLOCKS, "InstanceNumber")]


def _passes(stack: Stack) -> Iterator[Stack]:
    """The stack, unless it is CT whose slices alternate between acquisitions.

    MR interleaves the slices of one volume so. In CT they are phases whose positions differ.
    """

    def acquisition(frame: Frame) -> float | None:
        return frame.number("AcquisitionNumber") if frame.instance.modality == "CT" else None

    passes = grouped(stack.frames, acquisition)
    returns = sum(1 for _ in groupby(stack.frames, acquisition)) - len(passes)
    if 4 * returns > len(stack.frames):
        yield from _time_points(stack, list(passes.values()))
    else:
        yield stack


def _time_points(stack: Stack, points: list[list[Frame]]) -> Iterator[Stack]:
    for number, point in enumerate(points, 1):
        yield replace(
            stack,
            frames=tuple(point),
            traits=(*stack.traits, "time", number),
            flaw=f"one of {len(points)} time points in a time series or repeated scan",
        )


def _by_position(frames: Sequence[Frame]) -> list[list[Frame]]:
    """The frames at each position along the normal, each list in order of arrival."""
    planes = [frame.plane for frame in frames if frame.plane]
    normal, tolerance = planes[0].normal, SAME_POSITION * min(planes[0].spacing)
    heights = [dot(plane.position, normal) for plane in planes]
    positions: list[list[int]] = []
    for index in sorted(range(len(frames)), key=heights.__getitem__):
        if not positions or heights[index] - heights[positions[-1][0]] > tolerance:
            positions.append([])
        positions[-1].append(index)
    return [[frames[index] for index in sorted(indices)] for indices in positions]
