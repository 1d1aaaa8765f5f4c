"""Reading a DICOM file with a bound on the memory that it can ask for."""

import mmap
import zlib
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, cast

from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.filereader import read_dataset
from pydicom.tag import BaseTag
from pydicom.uid import (
    UID,
    DeflatedExplicitVRLittleEndian,
    ExplicitVRBigEndian,
    ImplicitVRLittleEndian,
)

from dicom_node.planning.header import MALFORMED, text
from dicom_node.planning.limits import MAX_HEADER_BYTES

PIXEL_TAGS = frozenset({0x7FE00008, 0x7FE00009, 0x7FE00010})
PREAMBLE_BYTES = 128

StopWhen = Callable[[BaseTag, str | None, int], bool]


class UnreadableError(Exception):
    """A file cannot be read as a DICOM object. One line, with no patient data."""


class NotDicomError(UnreadableError):
    """A file makes no claim to be DICOM."""


def read_header(path: Path) -> tuple[Dataset, bool]:
    """All that precedes the pixel data, and whether any follows."""
    reached = []

    def at_pixels(tag: BaseTag, _vr: str | None, length: int) -> bool:
        if tag in PIXEL_TAGS:
            reached.append(length)
        return tag in PIXEL_TAGS

    header, cut_short = _read(path, pixel_bytes=0, stop_when=at_pixels)
    if cut_short and not reached:
        raise UnreadableError("the header is, or inflates to, more than the node will read")
    return header, any(reached)


def read_image(path: Path, *, pixel_bytes: int) -> Dataset:
    """The whole object, whose header has announced `pixel_bytes` of decoded pixels."""
    image, cut_short = _read(path, pixel_bytes=pixel_bytes, stop_when=None)
    if cut_short:
        raise UnreadableError("the object is, or inflates to, far more than its header announces")
    return image


def _read(path: Path, *, pixel_bytes: int, stop_when: StopWhen | None) -> tuple[Dataset, bool]:
    """The data set, and whether the file goes on past what was allowed for it.

    The file is mapped, so that no length written in it can allocate more than the file holds.
    """
    try:
        with path.open("rb") as file:
            start = _start(file.read(PREAMBLE_BYTES + 4))
            size = path.stat().st_size
            allowed = MAX_HEADER_BYTES + 2 * pixel_bytes  # a codec can expand noise
            with mmap.mmap(file.fileno(), min(size, allowed), access=mmap.ACCESS_READ) as mapped:
                stream, cut_short = cast(BinaryIO, mapped), size > allowed
                stream.seek(start)
                meta = _read_meta(stream)
                if meta.TransferSyntaxUID == DeflatedExplicitVRLittleEndian:
                    header_bytes = min(MAX_HEADER_BYTES, 2**20 + 50 * size)
                    file.seek(stream.tell())
                    stream, cut_short = _inflate(file, header_bytes + pixel_bytes)
                return _read_body(stream, meta, stop_when), cut_short
    except (*MALFORMED, zlib.error) as error:
        cause = getattr(error, "strerror", None) or "it is malformed or cut short"
        raise UnreadableError(f"the file cannot be read: {cause}") from error


def _start(opening: bytes) -> int:
    """Where the elements begin. Old archives hold files with no preamble."""
    if opening[PREAMBLE_BYTES:] == b"DICM":
        return len(opening)
    if opening[:2] in (b"\x02\x00", b"\x08\x00") and opening[3:4] == b"\x00":
        return 0
    raise NotDicomError("not a DICOM file")


def _read_meta(stream: BinaryIO) -> FileMetaDataset:
    elements = read_dataset(stream, False, True, stop_when=lambda tag, *_: tag >> 16 != 2)
    meta = FileMetaDataset(elements)
    meta.TransferSyntaxUID = UID(text(meta, "TransferSyntaxUID") or ImplicitVRLittleEndian)
    return meta


def _read_body(stream: BinaryIO, meta: FileMetaDataset, stop_when: StopWhen | None) -> Dataset:
    implicit = meta.TransferSyntaxUID == ImplicitVRLittleEndian
    little_endian = meta.TransferSyntaxUID != ExplicitVRBigEndian
    body = read_dataset(stream, implicit, little_endian, stop_when=stop_when)
    body.file_meta = meta
    return body


def _inflate(file: BinaryIO, limit: int) -> tuple[BytesIO, bool]:
    """The first `limit` inflated bytes, and whether there are more."""
    inflater, inflated = zlib.decompressobj(-zlib.MAX_WBITS), BytesIO()
    while inflated.tell() <= limit and not inflater.eof and (chunk := file.read(2**16)):
        inflated.write(inflater.decompress(chunk, limit + 1 - inflated.tell()))
    cut_short = inflated.tell() > limit
    inflated.seek(0)
    return inflated, cut_short
