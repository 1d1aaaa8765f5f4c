"""The size that a compressed frame itself announces, which is what its decoder will allocate."""

import struct

JPEG_START = b"\xff\xd8"
JPEG_END = b"\xff\xd9"
J2K_START = b"\xff\x4f\xff\x51"
# Start Of Frame for each JPEG process and for JPEG-LS; and the hierarchical process's own size.
FRAME_MARKERS = {*range(0xC0, 0xD0), 0xF7, 0xDE} - {0xC4, 0xC8, 0xCC}


def jpeg_shape(frame: bytes) -> tuple[int, int, int] | None:
    """Rows, columns and samples of a JPEG or JPEG-LS frame; None if it doesn't say."""
    at = frame.find(JPEG_START, 0, 16) + 2
    while at >= 2 and at + 10 <= len(frame) and (at := frame.find(b"\xff", at, -9)) >= 0:
        marker, length, _, rows, columns, samples = struct.unpack_from(">xBHBHHB", frame, at)
        if marker in FRAME_MARKERS:
            return rows, columns, samples
        at += 1 if marker in (0x00, 0xFF) else 2 + length
    return None


def jpeg2000_shape(frame: bytes) -> tuple[int, int, int] | None:
    """Rows, columns and samples of a JPEG 2000 frame, with or without a JP2 wrapper."""
    at = frame.find(J2K_START)
    if at < 0 or at + 42 > len(frame) or (at and frame.count(J2K_START) > 1):
        return None
    right, bottom, left, top, samples = struct.unpack_from(">8x4I16xH", frame, at)
    return bottom - top, right - left, samples
