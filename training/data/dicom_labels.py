"""Draw the segments of a DICOM SEG on the image that they belong to."""

from collections.abc import Iterator

import cv2
import numpy as np
import pydicom

from segmentation.model import Image
from segmentation.volume import Volume
from training.data.dicom_images import frame_count, functional_group, plane

NONE_FOUND = " (none found)"  # the node's mark on an empty segment


def named_segments(seg: pydicom.Dataset) -> dict[str, pydicom.Dataset]:
    """The SEG's segments by label, less a label map's background."""
    return {
        str(item.SegmentLabel).removesuffix(NONE_FOUND): item
        for item in seg.SegmentSequence
        if item.SegmentNumber not in (0, seg.get("PixelPaddingValue"))
    }


def draw(seg: pydicom.Dataset, label: str, image: Image) -> np.ndarray:
    """bool (*the image's space). A SEG may omit frames, and be cropped, flipped or reordered."""
    space = image.voxels.shape[1:] if isinstance(image, Volume) else image.shape[:2]
    mask = np.zeros(space, bool)
    for frame, marked in _marked_frames(seg, label):
        if isinstance(image, Volume):
            _draw_in_volume(mask, marked, plane(seg, frame), image)
        elif marked.shape == space:
            mask |= marked
        else:
            raise ValueError("it is not the size of its image")
    return mask


def _marked_frames(seg: pydicom.Dataset, label: str) -> Iterator[tuple[int, np.ndarray]]:
    numbers = [
        item.SegmentNumber
        for item in seg.SegmentSequence
        if str(item.SegmentLabel).removesuffix(NONE_FOUND) == label
    ]
    frames = seg.pixel_array.reshape(frame_count(seg), seg.Rows, seg.Columns)
    for index, pixels in enumerate(frames):
        owner = functional_group(seg, index, "SegmentIdentificationSequence")
        if seg.SegmentationType == "LABELMAP":
            yield index, np.isin(pixels, numbers)
        elif owner.ReferencedSegmentNumber in numbers:
            yield index, pixels > seg.get("MaximumFractionalValue", 1) / 2


def _draw_in_volume(
    mask: np.ndarray, marked: np.ndarray, place: np.ndarray | None, volume: Volume
) -> None:
    if not marked.any():
        return
    if place is None:
        raise ValueError("its frames have no position")
    distances = np.abs(volume.heights - place[0] @ volume.normal)
    tilt = np.abs(place[1:] @ volume.normal) @ marked.shape
    if distances.min() + tilt > 0.25 * np.diff(np.sort(volume.heights)).min():
        raise ValueError("it marks a plane in which the series has no slice")
    frame = distances.argmin()
    origin, row, column = volume.in_plane(place - [volume.origins[frame], (0, 0, 0), (0, 0, 0)])
    matrix = np.column_stack([column, row, origin])[::-1]
    size = mask.shape[2], mask.shape[1]
    mask[frame] |= cv2.warpAffine(marked.view(np.uint8), matrix, size, flags=cv2.INTER_NEAREST) > 0
