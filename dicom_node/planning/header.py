"""Attribute values as plain text and numbers, however carelessly they were written."""

import math
import struct
from functools import lru_cache
from io import BytesIO

from pydicom import Dataset, config
from pydicom.dataelem import RawDataElement
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.filereader import read_sequence
from pydicom.multival import MultiValue
from pydicom.sequence import Sequence
from pydicom.tag import BaseTag, Tag

from dicom_node.planning.effort import Effort
from dicom_node.planning.limits import MAX_TEXT_BYTES, MAX_VALUES

# pydicom's complaints about invalid values quote them, which would put patient data in the logs.
config.settings.reading_validation_mode = config.IGNORE

# pydicom parses a value when it is first used, and has no one exception for a malformed one.
MALFORMED = (
    AttributeError,
    BytesLengthException,
    EOFError,
    InvalidDicomError,
    LookupError,
    NotImplementedError,
    OSError,
    OverflowError,
    RecursionError,
    StopIteration,
    TypeError,
    ValueError,
    struct.error,
)

ITEM_TAGS = (b"\xfe\xff\x00\xe0", b"\xff\xfe\xe0\x00")

Attribute = str | int


@lru_cache(maxsize=1024)
def tag_of(attribute: Attribute) -> BaseTag:
    return Tag(attribute)


def binary(header: Dataset, attribute: Attribute) -> bytes:
    """An attribute's bytes, uninterpreted."""
    element = header.get_item(tag_of(attribute), keep_deferred=True)
    return element.value if element is not None and isinstance(element.value, bytes) else b""


def _value(header: Dataset, attribute: Attribute) -> object:
    """None where it is absent, cannot be parsed, or is far too long to be what is asked for."""
    element = header.get_item(tag_of(attribute), keep_deferred=True)
    if element is None or element.VR == "SQ":
        return None
    if not isinstance(element, RawDataElement):
        return element.value
    if element.length > MAX_TEXT_BYTES or (element.value or b"").count(b"\\") >= MAX_VALUES:
        return None
    try:
        return header[element.tag].value
    except MALFORMED:
        return None


def texts(header: Dataset, attribute: Attribute) -> list[str]:
    """Each of an attribute's values, without padding."""
    found = _value(header, attribute)
    if found is None or found == "" or isinstance(found, Sequence):
        return []
    if isinstance(found, bytes):
        found = found.decode("latin-1").split("\\")
    values = found if isinstance(found, MultiValue | list) else [found]
    return [str(each).strip(" \0") for each in values]


def text(header: Dataset, attribute: Attribute) -> str:
    return "\\".join(texts(header, attribute))


def numbers(header: Dataset, attribute: Attribute) -> tuple[float, ...]:
    """An attribute's values; none at all unless each is a finite number.

    Some writers use their locale's decimal comma, or end the list with a separator.
    """
    written = text(header, attribute).replace(",", ".").rstrip("\\")
    try:
        found = tuple(map(float, written.split("\\"))) if written else ()
    except ValueError:
        return ()
    return found if all(map(math.isfinite, found)) else ()


def number(header: Dataset, attribute: Attribute) -> float | None:
    return next(iter(numbers(header, attribute)), None)


def count(header: Dataset, attribute: Attribute) -> int:
    """A whole number, kept within DICOM's range for one; 0 where there is none."""
    return max(-(2**31), min(int(number(header, attribute) or 0), 2**31 - 1))


def items(
    header: Dataset, attribute: Attribute, effort: Effort | None = None
) -> Sequence | tuple[()]:
    """A sequence's items; none if it is not one, is malformed, or takes too much effort."""
    element = header.get_item(tag_of(attribute), keep_deferred=True)
    if not isinstance(element, RawDataElement):
        return element.value if element is not None and element.VR == "SQ" else ()
    if not element.value or not element.value.startswith(ITEM_TAGS):
        return ()
    stream = (effort or Effort()).metered(BytesIO(element.value))
    syntax = element.is_implicit_VR, element.is_little_endian
    try:
        return read_sequence(stream, *syntax, len(element.value), header.original_character_set)
    except MALFORMED:
        return ()


def private_tag(header: Dataset, group: int, creator: str, element: int) -> int | None:
    """The tag at which this header keeps a vendor's element, if it has that vendor's block."""
    for block in range(0x10, 0x18):
        if text(header, group << 16 | block).casefold() == creator.casefold():
            return group << 16 | block << 8 | element
    return None


def private_number(header: Dataset, group: int, creator: str, element: int) -> float | None:
    tag = private_tag(header, group, creator, element)
    return None if tag is None else number(header, tag)
