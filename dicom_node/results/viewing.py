"""A series and a result's masks, packed for the console's viewer.

Each is the length of a JSON text as four little-endian bytes, that text, and then the data.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from dicom_node.planning.outcome import Outcome
from dicom_node.planning.spec import Source
from dicom_node.reader.frame import Frame
from dicom_node.reader.load import load_photograph, load_volume
from dicom_node.reader.plane import Plane
from dicom_node.results.picture import window_of
from dicom_node.results.preview import most_telling, stored_segments
from dicom_node.sources import read_frames

LEVELS = 2**16 - 1


def packed_series(source: Source, *, root: Path) -> bytes:
    """The pixels are (frames, rows, columns, samples). Each means `offset` + `scale` × itself."""
    frames = read_frames(source.frames, root=root)
    first = frames[0]
    if len(frames) > 1:
        pixels = load_volume(frames).voxels[0, ..., None]
    else:
        pixels = load_photograph(first)[None]
    planes = [frame.plane or _nominal_plane(frame) for frame in frames]
    offset, scale, stored = _quantised(pixels)
    head = {
        "shape": pixels.shape,
        "bits": 8 if pixels.dtype == np.uint8 else 16,
        "offset": offset,
        "scale": scale,
        "window": window_of(pixels, first),
        "isFlat": first.plane is None,
        "origins": [plane.position for plane in planes],
        "rowStep": planes[0].row_step,
        "columnStep": planes[0].column_step,
        "thickness": max(abs(frame.number("SliceThickness") or 0) for frame in frames),
        "numbers": _slice_numbers(frames),
        "frameOfReference": first.text("FrameOfReferenceUID"),
    }
    return _packed(head, stored)


def packed_masks(outcome: Outcome, *, folder: Path) -> bytes:
    """Pack the frames that have a mark, at one bit a pixel.

    `focus` is a pixel deep inside the masks.
    """
    segments, described = list(stored_segments(outcome, folder)), []
    data: list[np.ndarray] = []
    for segment in segments:
        masks = ((index, segment.mask(index)) for index in range(outcome.frames))
        marked = {at: np.packbits(mask, bitorder="little") for at, mask in masks if mask.any()}
        label = segment.description.TrackingID
        described.append({"label": label, "colour": segment.colour, "frames": list(marked)})
        data += marked.values()
    focus = None
    if data:
        index = most_telling(segments, outcome.frames)
        focus = index, *_deepest([segment.mask(index) for segment in segments])
    return _packed({"segments": described, "focus": focus}, data)


def _deepest(masks: Sequence[np.ndarray]) -> list[int]:
    """The row and column that lie furthest inside the most masks."""
    depth = np.sum(
        [cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 3) for mask in masks], axis=0
    )
    return list(map(int, np.unravel_index(depth.argmax(), depth.shape)))


def _quantised(pixels: np.ndarray) -> tuple[float, float, Iterable[np.ndarray]]:
    if pixels.dtype == np.uint8:
        return 0, 1, [pixels]
    low = float(pixels.min())
    scale = (float(pixels.max()) - low) / LEVELS or 1
    return low, scale, (np.rint((frame - low) / scale).astype("<u2") for frame in pixels)


def _nominal_plane(frame: Frame) -> Plane:
    plane = Plane((0, 0, 0), (1, 0, 0, 0, 1, 0), frame.numbers("PixelSpacing"))
    return plane if plane.is_sound else Plane(plane.position, plane.orientation, (1, 1))


def _slice_numbers(frames: Sequence[Frame]) -> list[int]:
    """Number the slices as a PACS does: by Instance Number, or else by frame, or else in order."""
    for numbers in (
        [frame.instance.header.count("InstanceNumber") for frame in frames],
        [frame.index + 1 for frame in frames],
    ):
        if len(set(numbers)) == len(frames):
            return numbers
    return list(range(1, len(frames) + 1))


def _packed(head: Mapping[str, object], data: Iterable[np.ndarray]) -> bytes:
    text = json.dumps(head).encode()
    text += b" " * (len(text) % 2)  # so that 16-bit data is aligned
    return b"".join([len(text).to_bytes(4, "little"), text, *(each.tobytes() for each in data)])
