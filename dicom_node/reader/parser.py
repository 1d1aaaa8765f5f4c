"""Finding the elements in an encoded data set (PS3.5 section 7), without reading their values.

A scanner's header has some 500 elements, of which the node reads about 40. pydicom builds objects
for them all, which takes longer than storing the image. This is as lenient as pydicom is.
"""

from collections.abc import Callable
from mmap import mmap
from struct import Struct
from typing import NamedTuple

from pydicom.valuerep import EXPLICIT_VR_LENGTH_16, EXPLICIT_VR_LENGTH_32

from dicom_node.reader.limits import MAX_PARSING_STEPS

ITEM, ITEM_END, SEQUENCE_END = 0xFFFEE000, 0xFFFEE00D, 0xFFFEE0DD
PIXEL_DATA = 0x7FE00010
UNDEFINED_LENGTH = 0xFFFFFFFF
SHORT_VRS = frozenset(vr.encode() for vr in EXPLICIT_VR_LENGTH_16)
LONG_VRS = frozenset(vr.encode() for vr in EXPLICIT_VR_LENGTH_32)
ITEM_STEPS = 4  # an element is one step

Bytes = bytes | mmap
Until = Callable[[int], bool]  # whether a tag ends what is wanted


class TooIntricateError(ValueError):
    """The parser has used up its steps."""


class Index(NamedTuple):
    """The offset of each element of one data set by its tag, and that of what follows the last."""

    offsets: dict[int, int]
    implicit: bool
    end: int


class Value(NamedTuple):
    """Where an element's value lies. Its VR is UN if none is written."""

    vr: str
    start: int
    length: int


class Parser:
    """All its calls share one bound on their work, which a header's size alone does not give."""

    def __init__(self, data: Bytes, *, little_endian: bool) -> None:
        self.data, self.little_endian = data, little_endian
        order = "<" if little_endian else ">"
        self._short = Struct(f"{order}HH2sH").unpack_from
        self._bare = Struct(f"{order}HH0sI").unpack_from  # its VR reads as empty
        self._long = Struct(f"{order}HHI").unpack_from
        self._steps = MAX_PARSING_STEPS

    @property
    def is_spent(self) -> bool:
        return self._steps < 0

    def data_set(
        self,
        at: int,
        end: int,
        *,
        until: Until,
        size: int = UNDEFINED_LENGTH,
        implicit: bool = False,
    ) -> Index:
        """The elements that begin within `size` bytes, cut off at `end` whatever they claim.

        The first tells whether they have VRs, whatever the transfer syntax says.
        """
        data, offsets, last = self.data, {}, min(at + size - 1, end - 8)
        code = data[at + 4 : at + 6]
        implicit = implicit or not (code.isalpha() and code.isupper())
        opening, plain_vrs = (self._bare, {b""}) if implicit else (self._short, SHORT_VRS)
        while at <= last:
            group, number, code, length = opening(data, at)
            if until(tag := group << 16 | number):
                break
            self._steps -= 1
            if self._steps < 0:
                raise TooIntricateError
            offsets[tag] = at
            if code in plain_vrs and length != UNDEFINED_LENGTH:
                at += 8 + length
            else:
                at = self._after(tag, at, end, implicit)
        return Index(offsets, implicit, min(at, end))

    def value(self, at: int, implicit: bool) -> Value:
        """Locate the value of the element at this offset.

        Some writers leave out one element's VR.
        """
        _, _, code, length = self._short(self.data, at)
        if implicit or not b"AA" <= code <= b"ZZ":
            return Value("UN", at + 8, self._long(self.data, at)[2])
        if code in LONG_VRS:
            return Value(code.decode(), at + 12, self._long(self.data, at + 4)[2])
        return Value(code.decode("latin-1"), at + 8, length)

    def items(self, sequence: Value, end: int, implicit: bool) -> tuple[list[Index], int]:
        """A sequence's items, and the offset that follows it. None of it lies beyond `end`."""
        found, at = list[Index](), sequence.start
        end = min(end, at + sequence.length)
        while at < end or sequence.length == UNDEFINED_LENGTH:
            if at + 8 > end:
                raise EOFError
            group, number, length = self._long(self.data, at)
            if group << 16 | number == SEQUENCE_END:
                return found, at + 8
            self._steps -= ITEM_STEPS
            if self._steps < 0:
                raise TooIntricateError
            item = self.data_set(at + 8, end, until=ITEM_END.__eq__, size=length, implicit=implicit)
            is_delimited = item.end < at + 8 + length
            at = item.end + 8 if is_delimited else item.end
            found.append(item)
        return found, at

    def holds_items(self, value: Value) -> bool:
        group, number, _ = self._long(self.data, value.start)
        return value.vr in ("SQ", "UN") and group << 16 | number in (ITEM, SEQUENCE_END)

    def _after(self, tag: int, at: int, end: int, implicit: bool) -> int:
        value = self.value(at, implicit)
        if value.length != UNDEFINED_LENGTH:
            return value.start + value.length
        if tag != PIXEL_DATA and self.holds_items(value):
            return self.items(value, end, implicit)[1]
        delimiter = b"\xfe\xff\xdd\xe0" if self.little_endian else b"\xff\xfe\xe0\xdd"
        if (found := self.data.find(delimiter + bytes(4), value.start, end)) < 0:
            raise EOFError
        return found + 8  # an icon's compressed pixels
