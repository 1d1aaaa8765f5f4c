"""Laying the frames of a SEG on the frames of a stack, by position or else by reference."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dicom_node.reader.errors import UnreadableError
from dicom_node.reader.frame import Frame
from dicom_node.reader.header import Header
from dicom_node.reader.plane import Plane

SAME_PLANE_MM = 0.01
SAME_SLICE = 0.25  # of the least step between the slices
SAME_STEP = 1.25


class Mark(NamedTuple):
    """One segment in one frame of a SEG. The segments of a label map share its ``labels``."""

    frame: Frame
    labels: np.ndarray
    value: int = 1

    @property
    def pixels(self) -> np.ndarray:
        """The segment's pixels in this frame, as bool (rows, columns)."""
        return self.labels == self.value


Placed = Iterator[tuple[int, np.ndarray]]


def source_images(frame: Frame) -> list[Header]:
    """The references of a SEG's frame to the images that it was derived from."""
    groups = (next(iter(each.values()), None) for each in (frame.own, frame.shared))
    return [
        image
        for group in groups
        if group
        for derivation in group.items("DerivationImageSequence")
        for image in derivation.items("SourceImageSequence")
    ]


def placed(marks: Sequence[Mark], seg: Sequence[Frame], stack: Sequence[Frame]) -> Placed:
    """The number of each frame of the stack that the marks fall on, with its marked pixels.

    Args:
        seg: All the frames of the SEG, empty ones included.
    """
    if not marks:
        return
    own, others = _planes(seg), _planes(stack)
    if len(own) < len(seg) or len(others) < len(stack):
        yield from (_by_reference(mark, stack) for mark in marks)
        return
    spaces = {frames[0].text("FrameOfReferenceUID") for frames in (seg, stack)}
    images = {frame.instance.sop_uid for frame in stack}
    named = (image.text("ReferencedSOPInstanceUID") for f in seg for image in source_images(f))
    if len(spaces) > 1 and images.isdisjoint(named):
        raise UnreadableError("the SEG is in another frame of reference than the images")
    shape, is_anywhere = stack[0].instance.frame_shape[:2], False
    for place, pixels in _by_position(marks, own, _depth(seg, own), others, shape):
        is_anywhere |= bool(pixels.any())
        yield place, pixels
    if not is_anywhere:
        raise UnreadableError("a segment of the SEG lies outside the images, or between them")


def _planes(frames: Sequence[Frame]) -> list[Plane]:
    return [frame.plane for frame in frames if frame.plane]


def _by_reference(mark: Mark, stack: Sequence[Frame]) -> tuple[int, np.ndarray]:
    named = {
        (image.text("ReferencedSOPInstanceUID"), image.count("ReferencedFrameNumber") or 1)
        for image in source_images(mark.frame)
    }
    places = [
        place
        for place, frame in enumerate(stack)
        if (frame.instance.sop_uid, frame.index + 1) in named or not named
    ]
    if len(places) != 1:
        raise UnreadableError("a frame of the SEG has no position, and names none of these images")
    if mark.labels.shape != stack[places[0]].instance.frame_shape[:2]:
        raise UnreadableError("the SEG is not the size of its image")
    return places[0], mark.pixels


def _depth(seg: Sequence[Frame], planes: Sequence[Plane]) -> float:
    """The step between the slices of a SEG's grid, whose empty ones may have been left out."""
    gaps = np.diff(np.sort([np.dot(plane.position, planes[0].normal) for plane in planes]))
    gap = gaps[gaps > SAME_PLANE_MM].min(initial=np.inf)
    stated = abs(seg[0].number("SpacingBetweenSlices") or seg[0].number("SliceThickness") or 0)
    return float(min(gap, stated or np.inf))


def _by_position(
    marks: Sequence[Mark],
    own: Sequence[Plane],
    depth: float,
    stack: Sequence[Plane],
    shape: tuple[int, int],
) -> Placed:
    """Each pixel of the stack takes the value of the SEG's voxel that it lies in."""
    normal = np.array(own[0].normal)
    origins = np.array([plane.position for plane in stack]) @ normal
    slopes = np.array([stack[0].row_step, stack[0].column_step]) @ normal
    tilt = np.abs(slopes) @ shape
    heights = np.array([own[mark.frame.index].position for mark in marks]) @ normal
    distances = np.abs(heights[:, None] - origins)
    steps = np.diff(np.sort(origins)) if len(stack) > 1 else np.array([min(depth, 1)])
    is_on_the_slices = (distances.min(axis=1) + tilt <= SAME_SLICE * steps.min()).all() and (
        depth <= SAME_STEP * steps.max() or np.isinf(depth) or len(stack) == 1
    )
    if not is_on_the_slices and np.isinf(depth):
        raise UnreadableError("the SEG lies between the images, and states no slice spacing")
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    rise = rows * slopes[0] + columns * slopes[1]
    for mark, height, apart in zip(marks, heights, distances, strict=True):
        plane = own[mark.frame.index]
        if is_on_the_slices:
            place = int(apart.argmin())
            yield place, _sampled(mark.pixels, plane, stack[place], rows, columns)
            continue
        for place in np.flatnonzero(apart <= depth / 2 + tilt + SAME_PLANE_MM).tolist():
            above = origins[place] - height + rise + SAME_PLANE_MM
            within = np.nonzero((above >= -depth / 2) & (above < depth / 2))
            pixels = np.zeros(shape, bool)
            pixels[within] = _sampled(mark.pixels, plane, stack[place], *within)
            yield place, pixels


def _sampled(
    pixels: np.ndarray, plane: Plane, target: Plane, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """The value in ``pixels``, which lie in ``plane``, nearest to these pixels of the target."""
    offsets = [np.subtract(target.position, plane.position), target.row_step, target.column_step]
    origin, down, across = offsets @ np.linalg.pinv(np.array([plane.row_step, plane.column_step]))
    # Pixels outside the SEG's frame fall on the empty border.
    indices = (
        np.floor(origin[axis] + rows * down[axis] + columns * across[axis] + 1.501)
        .clip(0, length + 1)
        .astype(int)
        for axis, length in enumerate(pixels.shape)
    )
    return np.pad(pixels, 1)[tuple(indices)]
