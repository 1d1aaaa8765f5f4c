"""Elements written straight to Explicit VR Little Endian, for sequences that grow with the frames.

Building and encoding those as pydicom objects would take longer than all the rest of a large
object. The elements of an item must be given in the order of their tags.
"""

import struct
from functools import cache

from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.sr.coding import Code
from pydicom.tag import Tag


def raw(keyword: str, encoded_items: bytes) -> RawDataElement:
    """A sequence that a pydicom data set can hold."""
    return RawDataElement(Tag(keyword), "SQ", len(encoded_items), encoded_items, 0, False, True)


def items(keyword: str, encoded_items: bytes) -> bytes:
    return _opening(keyword) + struct.pack("<2xI", len(encoded_items)) + encoded_items


def item(*elements: bytes) -> bytes:
    return struct.pack("<HHI", 0xFFFE, 0xE000, sum(map(len, elements))) + b"".join(elements)


def sequence(keyword: str, *elements: bytes) -> bytes:
    """A sequence of one item."""
    return items(keyword, item(*elements))


def coded(keyword: str, code: Code) -> bytes:
    return sequence(
        keyword,
        text("CodeValue", code.value),
        text("CodingSchemeDesignator", code.scheme_designator),
        text("CodeMeaning", code.meaning),
    )


def text(keyword: str, written: object) -> bytes:
    value = str(written).encode("ascii", "replace")
    padding = b"\0" if _opening(keyword).endswith(b"UI") else b" "
    return element(keyword, value + padding * (len(value) % 2))


def element(keyword: str, value: bytes) -> bytes:
    return _opening(keyword) + struct.pack("<H", len(value)) + value


@cache
def _opening(keyword: str) -> bytes:
    tag = Tag(keyword)
    return struct.pack("<HH2s", tag.group, tag.element, dictionary_VR(tag).encode())
