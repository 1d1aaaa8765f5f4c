"""What a compressed frame says of itself. That outranks its header, and is what gets allocated."""

import re
import struct
from typing import NamedTuple

from pydicom import uid

JPEG_START, JPEG_SCAN, JPEG_END = b"\xff\xd8", b"\xff\xda", b"\xff\xd9"
J2K_START, J2K_CODING_STYLE = b"\xff\x4f\xff\x51", b"\xff\x52"
EMPTY_SPECTRUM = re.compile(rb"(\xff\xda\0\x08\x01..)\0\0\0", re.DOTALL)  # of one component
RLE_FIRST_OFFSET = (64).to_bytes(4, "little")
# Start Of Frame for each JPEG process and for JPEG-LS; and the hierarchical process's own size.
FRAME_MARKERS = {*range(0xC0, 0xD0), 0xF7, 0xDE} - {0xC4, 0xC8, 0xCC}


class Codestream(NamedTuple):
    """A frame's own header.

    Attributes:
        syntax: A transfer syntax whose decoder reads it.
        shape: Its rows, columns and samples. RLE states none.
        bits: The precision of a JPEG's samples.
        is_progressive: Whether a JPEG builds up its picture over several scans.
        is_transformed: Whether a JPEG 2000 has the colour transform, which is meant for RGB.
    """

    syntax: uid.UID
    shape: tuple[int, int, int] | None = None
    bits: int = 0
    is_progressive: bool = False
    is_transformed: bool = False


def codestream_of(frame: bytes) -> Codestream | None:
    """Read a compressed frame's own header. Returns None for a form that the node can't decode."""
    if frame[1:8] == bytes(3) + RLE_FIRST_OFFSET:
        return Codestream(uid.RLELossless)
    return _jpeg(frame) if JPEG_START in frame[:16] else _jpeg2000(frame)


def lacks_end_marker(frame: bytes) -> bool:
    """Whether a JPEG lacks its end marker. A marker before its last scan belongs to a thumbnail."""
    return frame.rfind(JPEG_END) <= frame.rfind(JPEG_SCAN)


def has_one_scan(frame: bytes, stream: Codestream) -> bool:
    """Whether a JPEG's last scan holds the whole picture, so that no later one can be missing."""
    at, (*_, samples) = frame.rfind(JPEG_SCAN), stream.shape or (0,)
    return not stream.is_progressive and frame[at + 4 : at + 5] == bytes([samples])


def with_whole_spectrum(frame: bytes) -> bytes:
    """A sequential JPEG whose scan says that it holds all 64 coefficients, as it must.

    Some encoders leave those fields at 0, which DCMTK forgives and pylibjpeg does not.
    """
    return EMPTY_SPECTRUM.sub(lambda scan: scan[1] + bytes([0, 63, 0]), frame, count=1)


def _jpeg(frame: bytes) -> Codestream | None:
    at = frame.find(JPEG_START) + 2
    while at + 10 <= len(frame) and (at := frame.find(b"\xff", at, -9)) >= 0:
        marker, length, bits, rows, columns, samples = struct.unpack_from(">xBHBHHB", frame, at)
        if marker in FRAME_MARKERS:
            lossy = uid.JPEGBaseline8Bit if bits == 8 else uid.JPEGExtended12Bit
            syntax = {0xC3: uid.JPEGLossless, 0xF7: uid.JPEGLSNearLossless}.get(marker, lossy)
            return Codestream(syntax, (rows, columns, samples), bits, is_progressive=marker == 0xC2)
        at += 1 if marker in (0x00, 0xFF) else 2 + length
    return None


def _jpeg2000(frame: bytes) -> Codestream | None:
    """Read the header of a JPEG 2000 frame, with or without a JP2 wrapper."""
    at = frame.find(J2K_START)
    if at < 0 or at + 42 > len(frame) or (at and frame.count(J2K_START) > 1):
        return None
    right, bottom, left, top, samples = struct.unpack_from(">8x4I16xH", frame, at)
    style = frame.find(J2K_CODING_STYLE, at + 42)
    is_transformed = style > 0 and frame[style + 8 : style + 9] == b"\1"
    shape = bottom - top, right - left, samples
    return Codestream(uid.JPEG2000, shape, is_transformed=is_transformed)
