"""Dice and sizes of a result beside other masks, from the SEGs alone and without their images."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from dicom_node.planning.comparison import Agreement
from dicom_node.reader.frame import Frame, frames_of
from dicom_node.reader.instance import Instance
from dicom_node.reader.placement import source_images
from dicom_node.reader.segmentations import DescribedSegment, Segmentation
from segmentation.manifest import Code, Segment
from segmentation.volume import Volume


@dataclass(frozen=True, eq=False)
class _SourceImage(Instance):
    """A SEG's header under the UID of an image that it was made from, whose grid it has."""

    uid: str

    @property
    def sop_uid(self) -> str:
        return self.uid


def agreements(
    result: Sequence[Segmentation], reference: Sequence[Segmentation], empty: Collection[str] = ()
) -> tuple[Agreement, ...]:
    """Compare each segment of the node's `result` that `reference` has too.

    Raises UnreadableError if either can't be decoded.

    Args:
        empty: The labels of the segments that count as empty where `reference` lacks them.
    """
    frames, found = _source_frames(result[0]), []
    weights, unit = _pixel_sizes(frames)
    own = [(seg, segment) for seg in result for segment in seg.segments]
    matches = [other.matched(segments_of(result)) for other in reference]
    for (seg, segment), *numbers in zip(own, *matches, strict=True):
        if not any(numbers) and segment.label not in empty:
            continue
        (mask,) = seg.masks(frames, [[segment.number]])
        other = np.zeros_like(mask)
        for each, same in zip(reference, numbers, strict=True):
            other |= each.masks(frames, [same])[0]
        size, other_size, shared = (
            float(np.count_nonzero(each, axis=(1, 2)) @ weights)
            for each in (mask, other, mask & other)
        )
        found.append(
            Agreement(
                segment=segment.label,
                dice=100 * (2 * shared / (size + other_size)) if size or other_size else None,
                size=size,
                reference_size=other_size,
                unit=unit,
            )
        )
    return tuple(found)


def segments_of(result: Sequence[Segmentation]) -> list[Segment]:
    """The segments of the node's result, as far as matching needs them."""

    def code(segment: DescribedSegment, kind: str) -> Code:
        value, scheme, meaning = segment.code(f"SegmentedProperty{kind}CodeSequence")
        return Code.model_construct(value=value, scheme=scheme, meaning=meaning)

    return [
        Segment(
            label=each.label,
            category=code(each, "Category"),
            type=code(each, "Type"),
            colour=(0, 0, 0),
        )
        for seg in result
        for each in seg.segments
    ]


def _source_frames(seg: Segmentation) -> list[Frame]:
    """Stand-ins for the frames that the node's SEG lies on, as it omits none of them."""
    own, frames = seg.instance, {}
    for frame in frames_of(own):
        (image,) = source_images(frame)
        uid, number = image.text("ReferencedSOPInstanceUID"), image.count("ReferencedFrameNumber")
        source = _SourceImage(own.path, own.meta, own.header, own.has_pixels, uid)
        frames[uid, number] = Frame(source, max(number - 1, 0), frame.own, frame.shared)
    return list(frames.values())


def _pixel_sizes(frames: Sequence[Frame]) -> tuple[np.ndarray, str]:
    """Return the size of a pixel in each frame, of shape (frames,), and the unit of those sizes."""
    planes = [frame.plane for frame in frames if frame.plane]
    if len(planes) < 2:
        return np.ones(len(frames)), "pixels"
    origins = np.array([plane.position for plane in planes])
    steps = np.array([planes[0].row_step, planes[0].column_step])
    grid = Volume(np.zeros((1, len(planes), 1, 1), np.float32), origins, *steps)
    return grid.voxel_volumes / 1000, "mL"
