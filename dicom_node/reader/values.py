"""From stored values to what they mean: rescaled, with padding removed and white as high."""

import numpy as np
from pydicom.pixels import apply_color_lut, apply_modality_lut

from dicom_node.reader.decoding import MALFORMED
from dicom_node.reader.errors import UnreadableError
from dicom_node.reader.frame import Frame


def photograph(stored: np.ndarray, frame: Frame) -> np.ndarray:
    """(rows, columns, 1 or 3): uint8 if it was stored plainly so, and otherwise float32."""
    if frame.instance.photometric == "PALETTE COLOR":
        stored = _looked_up(stored, frame)
    if stored.ndim == 3:
        return stored if stored.dtype == np.uint8 else stored.astype(np.float32)
    if stored.dtype == np.uint8 and _is_plain(frame):
        return (255 - stored if is_inverted(frame) else stored)[..., None]
    values = real_values(stored, frame)
    settle(values[None], inverted=is_inverted(frame))
    return values[..., None]


def real_values(stored: np.ndarray, frame: Frame) -> np.ndarray:
    """float32 (rows, columns), in the modality's units, with NaN where it is padding."""
    if stored.ndim == 3:
        return stored.mean(axis=-1, dtype=np.float32)
    if frame.instance.header.items("ModalityLUTSequence"):
        values = _looked_up(stored, frame).astype(np.float32)
    else:
        values = stored.astype(np.float32)
        values *= frame.number("RescaleSlope") or 1
        values += frame.number("RescaleIntercept") or 0
    if padding := _padding(stored, frame):
        values[(stored >= min(padding)) & (stored <= max(padding))] = np.nan
    return values


def settle(frames: np.ndarray, *, inverted: bool) -> None:
    """In place, make white high, and give padding the value of air: 0, or the lowest if lower."""
    low, high, gaps = np.inf, -np.inf, []
    for frame in frames:
        known = frame
        if not np.isfinite(frame.sum(dtype=np.float64)):
            known = frame[np.isfinite(frame)]
            gaps.append(frame)
        low, high = min(low, known.min(initial=np.inf)), max(high, known.max(initial=-np.inf))
    if inverted and low <= high:
        np.subtract(high + min(low, 0), frames, out=frames)
    for frame in gaps:
        frame[~np.isfinite(frame)] = min(low, 0)


def is_inverted(frame: Frame) -> bool:
    return frame.instance.photometric == "MONOCHROME1"


def _is_plain(frame: Frame) -> bool:
    return (
        frame.number("RescaleSlope") in (None, 1)
        and not frame.number("RescaleIntercept")
        and frame.number("PixelPaddingValue") is None
        and "ModalityLUTSequence" not in frame.instance.header
    )


def _padding(stored: np.ndarray, frame: Frame) -> list[int]:
    """The ends of the padding range. Writers mix up US and SS, so the pixels' sign decides."""
    if (value := frame.number("PixelPaddingValue")) is None:
        return []
    ends = [int(value), *map(int, frame.numbers("PixelPaddingRangeLimit")[:1])]
    offset = 2**15 if stored.dtype.kind == "i" else 0
    return [(end + offset) % 2**16 - offset for end in ends]


def _looked_up(stored: np.ndarray, frame: Frame) -> np.ndarray:
    palette = frame.instance.photometric == "PALETTE COLOR"
    try:
        if palette:
            return apply_color_lut(stored, frame.instance.header.dataset)[..., :3]
        return apply_modality_lut(stored, frame.instance.header.dataset)
    except MALFORMED as error:
        raise UnreadableError("the image's look-up table is missing or malformed") from error
