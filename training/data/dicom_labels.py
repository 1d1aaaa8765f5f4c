"""Draw the segments of a DICOM SEG on the image that they belong to."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import pydicom

from dicom_node.reader.frame import Frame, frames_of
from dicom_node.reader.instance import read_instance
from segmentation.segmenter import Image
from segmentation.volume import Volume

NONE_FOUND = " (none found)"  # the node's mark on an empty segment


def named_segments(seg: pydicom.Dataset) -> dict[str, pydicom.Dataset]:
    """The SEG's segments by label, less a label map's background."""
    return {
        str(item.SegmentLabel).removesuffix(NONE_FOUND): item
        for item in seg.SegmentSequence
        if item.SegmentNumber not in (0, seg.get("PixelPaddingValue"))
    }


def draw(seg: Path, label: str, image: Image) -> np.ndarray:
    """bool (*the image's space). A SEG may omit frames, and be cropped, flipped or reordered."""
    space = image.voxels.shape[1:] if isinstance(image, Volume) else image.shape[:2]
    mask = np.zeros(space, bool)
    for frame, marked in _marked_frames(seg, label):
        if isinstance(image, Volume):
            _draw_in_volume(mask, marked, frame, image)
        elif marked.shape == space:
            mask |= marked
        else:
            raise ValueError("it is not the size of its image")
    return mask


def _marked_frames(path: Path, label: str) -> Iterator[tuple[Frame, np.ndarray]]:
    seg = pydicom.dcmread(path)
    numbers = [
        item.SegmentNumber
        for item in seg.SegmentSequence
        if str(item.SegmentLabel).removesuffix(NONE_FOUND) == label
    ]
    planes = seg.pixel_array.reshape(-1, seg.Rows, seg.Columns)
    for frame, pixels in zip(frames_of(read_instance(path)), planes, strict=True):
        if seg.SegmentationType == "LABELMAP":
            yield frame, np.isin(pixels, numbers)
        elif frame.number("ReferencedSegmentNumber") in numbers:
            yield frame, pixels > seg.get("MaximumFractionalValue", 1) / 2


def _draw_in_volume(mask: np.ndarray, marked: np.ndarray, source: Frame, volume: Volume) -> None:
    if not marked.any():
        return
    if not (plane := source.plane):
        raise ValueError("its frames have no position")
    place = np.array([plane.position, plane.row_step, plane.column_step])
    distances = np.abs(volume.heights - place[0] @ volume.normal)
    tilt = np.abs(place[1:] @ volume.normal) @ marked.shape
    if distances.min() + tilt > 0.25 * np.diff(np.sort(volume.heights)).min():
        raise ValueError("it marks a plane in which the series has no slice")
    frame = distances.argmin()
    origin, row, column = volume.in_plane(place - [volume.origins[frame], (0, 0, 0), (0, 0, 0)])
    matrix = np.column_stack([column, row, origin])[::-1]
    size = mask.shape[2], mask.shape[1]
    mask[frame] |= cv2.warpAffine(marked.view(np.uint8), matrix, size, flags=cv2.INTER_NEAREST) > 0
