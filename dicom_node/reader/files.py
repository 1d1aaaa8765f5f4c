"""Reading a DICOM file with a bound on the memory that it can ask for."""

import mmap
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import SEEK_END, BytesIO
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

from pydicom.dataelem import RawDataElement
from pydicom.filereader import data_element_generator
from pydicom.uid import DeflatedExplicitVRLittleEndian, ImplicitVRLittleEndian

from dicom_node.reader.decoding import MALFORMED
from dicom_node.reader.errors import NotDicomError, UnreadableError
from dicom_node.reader.header import Header
from dicom_node.reader.limits import MAX_HEADER_BYTES, MAX_HEADER_INFLATION
from dicom_node.reader.parser import LONG_VRS, SHORT_VRS, Bytes, Parser, TooIntricateError

PIXEL_TAGS = frozenset({0x7FE00008, 0x7FE00009, 0x7FE00010})
PREAMBLE_BYTES = 128
COMMAND_GROUP, META_GROUP = 0x0000, 0x0002
SUFFIXES = (".dcm", ".dicom", ".ima")


class Opened(NamedTuple):
    """The data set begins at `start` in `data`, which is cut short if it is `oversized`."""

    meta: Header
    data: Bytes
    start: int
    oversized: bool


def transfer_syntax(meta: Header) -> str:
    return meta.text("TransferSyntaxUID") or ImplicitVRLittleEndian


def read_header(path: Path) -> tuple[Header, Header, bool]:
    """The meta information, all that precedes the pixel data, and whether there are pixels."""
    with _opened(path, pixel_bytes=0) as (meta, data, start, oversized):
        start = Header.read(data, start, until=lambda tag: tag >> 16 != COMMAND_GROUP).index.end
        little_endian = _is_little_endian(data[start : start + 2])
        header = Header.read(
            data, start, until=PIXEL_TAGS.__contains__, little_endian=little_endian
        )
        _, implicit, end = header.index
        if end + 8 <= len(data):
            pixels = Parser(data, little_endian=little_endian).value(end, implicit)
            return meta, header, pixels.length > 0
        if oversized:
            raise UnreadableError("the header is, or inflates to, more than the node will read")
        return meta, header, False


def read_pixel_element(path: Path, header: Header, *, pixel_bytes: int) -> RawDataElement:
    """The stored pixel data of a file whose header announces `pixel_bytes` once decoded."""
    with _opened(path, pixel_bytes=pixel_bytes) as (_, data, _, oversized):
        if oversized:
            raise UnreadableError("the file is, or inflates to, far more than its header announces")
        stream = BytesIO(data) if isinstance(data, bytes) else cast(BinaryIO, data)
        stream.seek(header.index.end)
        syntax = header.index.implicit, header.little_endian
        return cast(RawDataElement, next(data_element_generator(stream, *syntax)))


@contextmanager
def _opened(path: Path, *, pixel_bytes: int) -> Iterator[Opened]:
    """The file is mapped, so that no length written in it can allocate more than the file holds."""
    try:
        with path.open("rb", buffering=0) as file:
            start = _start(file.read(PREAMBLE_BYTES + 8), path)
            size = file.seek(0, SEEK_END)
            allowed = MAX_HEADER_BYTES + 2 * pixel_bytes  # a codec can expand noise
            with mmap.mmap(file.fileno(), min(size, allowed), access=mmap.ACCESS_READ) as mapped:
                meta = Header.read(mapped, start, until=lambda tag: tag >> 16 != META_GROUP)
                if transfer_syntax(meta) == DeflatedExplicitVRLittleEndian:
                    header_bytes = min(MAX_HEADER_BYTES, 2**20 + MAX_HEADER_INFLATION * size)
                    limit = header_bytes + pixel_bytes
                    file.seek(meta.index.end)
                    inflated = _inflate(file, limit + 1)
                    yield Opened(meta, inflated, 0, len(inflated) > limit)
                else:
                    yield Opened(meta, mapped, meta.index.end, size > allowed)
    except TooIntricateError as error:
        raise UnreadableError("the header has more elements than the node will read") from error
    except (*MALFORMED, zlib.error) as error:
        cause = getattr(error, "strerror", None) or "it is malformed or cut short"
        raise UnreadableError(f"the file cannot be read: {cause}") from error


def _start(opening: bytes, path: Path) -> int:
    """Where the elements begin. Old archives hold files with no preamble, or with half of it."""
    for at in (PREAMBLE_BYTES, 0):
        if opening[at : at + 4] == b"DICM":
            return at + 4
    for at in (0, PREAMBLE_BYTES):
        if _opens_a_data_set(opening[at : at + 8]) and not any(opening[:at]):
            return at
    if path.suffix.lower() in SUFFIXES and not path.name.startswith("._"):  # macOS's side files
        raise UnreadableError(
            "it is named as a DICOM file, but is empty, damaged or of another kind"
        )
    raise NotDicomError("not a DICOM file")


def _opens_a_data_set(start: bytes) -> bool:
    """Whether these eight bytes may be the first element's: one that precedes the SOP class."""
    if len(start) < 8:
        return False
    group, element, length = struct.unpack("<HHI" if _is_little_endian(start) else ">HHI", start)
    is_explicit = start[4:6] in SHORT_VRS | LONG_VRS
    if element == 0:  # a group's length
        return group <= 0x0010 and (is_explicit or length == 4)
    return 0 < group <= 0x0010 and (is_explicit or (length <= 256 and element <= 0x0020))


def _is_little_endian(start: bytes) -> bool:
    """A data set opens with a low group, which shows its byte order whatever its meta says."""
    return start[:1] >= start[1:2]


def _inflate(file: BinaryIO, most: int) -> bytes:
    inflater, inflated = zlib.decompressobj(-zlib.MAX_WBITS), BytesIO()
    while inflated.tell() < most and not inflater.eof and (chunk := file.read(2**16)):
        inflated.write(inflater.decompress(chunk, most - inflated.tell()))
    return inflated.getvalue()
