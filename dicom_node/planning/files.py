"""Reading a DICOM file with a bound on the memory that it can ask for."""

import mmap
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, cast

from pydicom import Dataset
from pydicom.dataelem import RawDataElement
from pydicom.dataset import FileMetaDataset
from pydicom.filereader import data_element_generator, read_dataset
from pydicom.tag import BaseTag
from pydicom.uid import (
    UID,
    DeflatedExplicitVRLittleEndian,
    ExplicitVRBigEndian,
    ImplicitVRLittleEndian,
)

from dicom_node.planning.effort import Effort, TooIntricateError
from dicom_node.planning.header import MALFORMED, text
from dicom_node.planning.limits import MAX_HEADER_BYTES, MAX_HEADER_INFLATION

PIXEL_TAGS = frozenset({0x7FE00008, 0x7FE00009, 0x7FE00010})
PREAMBLE_BYTES = 128


class UnreadableError(Exception):
    """A file cannot be read as a DICOM object. One line, with no patient data."""


class NotDicomError(UnreadableError):
    """A file makes no claim to be DICOM."""


def read_header(path: Path) -> tuple[Dataset, int | None]:
    """All that precedes the pixel data, and the offset of that element if there is one."""
    pixel_lengths = []

    def at_pixels(tag: BaseTag, _vr: str | None, length: int) -> bool:
        if tag in PIXEL_TAGS:
            pixel_lengths.append(length)
        return tag in PIXEL_TAGS

    with _opened(path, pixel_bytes=0) as (stream, meta, oversized):
        implicit = meta.TransferSyntaxUID == ImplicitVRLittleEndian
        little_endian = meta.TransferSyntaxUID != ExplicitVRBigEndian
        header = read_dataset(
            Effort().metered(stream), implicit, little_endian, stop_when=at_pixels
        )
        if oversized and not pixel_lengths:
            raise UnreadableError("the header is, or inflates to, more than the node will read")
        header.file_meta = meta
        return header, stream.tell() if any(pixel_lengths) else None


def read_pixel_element(
    path: Path, header: Dataset, *, offset: int, pixel_bytes: int
) -> RawDataElement:
    """The stored pixel data of a file whose header announces `pixel_bytes` once decoded."""
    with _opened(path, pixel_bytes=pixel_bytes) as (stream, _, oversized):
        if oversized:
            raise UnreadableError("the file is, or inflates to, far more than its header announces")
        stream.seek(offset)
        implicit, little_endian = map(bool, header.original_encoding)
        return cast(RawDataElement, next(data_element_generator(stream, implicit, little_endian)))


@contextmanager
def _opened(path: Path, *, pixel_bytes: int) -> Iterator[tuple[BinaryIO, FileMetaDataset, bool]]:
    """The data set's bytes, the file's meta information, and whether it exceeds its allowance.

    The file is mapped, so that no length written in it can allocate more than the file holds.
    """
    try:
        with path.open("rb") as file:
            start = _start(file.read(PREAMBLE_BYTES + 4))
            size = path.stat().st_size
            allowed = MAX_HEADER_BYTES + 2 * pixel_bytes  # a codec can expand noise
            with mmap.mmap(file.fileno(), min(size, allowed), access=mmap.ACCESS_READ) as mapped:
                stream, oversized = cast(BinaryIO, mapped), size > allowed
                stream.seek(start)
                meta = _read_meta(stream)
                if meta.TransferSyntaxUID == DeflatedExplicitVRLittleEndian:
                    header_bytes = min(MAX_HEADER_BYTES, 2**20 + MAX_HEADER_INFLATION * size)
                    file.seek(stream.tell())
                    stream, oversized = _inflate(file, header_bytes + pixel_bytes)
                yield stream, meta, oversized
    except TooIntricateError as error:
        raise UnreadableError("the header has more elements than the node will read") from error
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
    elements = read_dataset(
        Effort().metered(stream), False, True, stop_when=lambda tag, *_: tag >> 16 != 2
    )
    meta = FileMetaDataset(elements)
    meta.TransferSyntaxUID = UID(text(meta, "TransferSyntaxUID") or ImplicitVRLittleEndian)
    return meta


def _inflate(file: BinaryIO, limit: int) -> tuple[BytesIO, bool]:
    """The first `limit` inflated bytes, and whether there are more."""
    inflater, inflated = zlib.decompressobj(-zlib.MAX_WBITS), BytesIO()
    while inflated.tell() <= limit and not inflater.eof and (chunk := file.read(2**16)):
        inflated.write(inflater.decompress(chunk, limit + 1 - inflated.tell()))
    oversized = inflated.tell() > limit
    inflated.seek(0)
    return inflated, oversized
