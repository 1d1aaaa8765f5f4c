"""Attribute values as plain text and numbers, however carelessly they were written."""

import math
from functools import cached_property, lru_cache
from io import BytesIO

from pydicom import Dataset
from pydicom.filereader import read_dataset
from pydicom.tag import Tag

from dicom_node.reader.decoding import MALFORMED, decoded, encodings, implied_vr
from dicom_node.reader.limits import MAX_TEXT_BYTES
from dicom_node.reader.parser import Bytes, Index, Parser, Until, Value

Attribute = str | int


@lru_cache(maxsize=1024)
def tag_of(attribute: Attribute) -> int:
    return int(Tag(attribute))


class Header:
    """One data set, whose values are decoded when asked for. A malformed one counts as absent."""

    def __init__(self, parser: Parser, index: Index, parent: "Header | None" = None) -> None:
        self._parser, self.index, self._is_item = parser, index, parent is not None
        own = self.binary("SpecificCharacterSet")[:MAX_TEXT_BYTES]
        inherited = parent._encodings if parent and not own else ()
        self._encodings: tuple[str, ...] = inherited or encodings(own)

    @classmethod
    def read(
        cls, data: Bytes, start: int = 0, *, until: Until, little_endian: bool = True
    ) -> "Header":
        """The elements before the first tag that `until` is true of. Raises one of MALFORMED."""
        index = Parser(data, little_endian=little_endian).data_set(start, len(data), until=until)
        return cls(Parser(data[: index.end], little_endian=little_endian), index)

    def __contains__(self, attribute: Attribute) -> bool:
        return tag_of(attribute) in self.index.offsets

    @property
    def little_endian(self) -> bool:
        return self._parser.little_endian

    def binary(self, attribute: Attribute) -> bytes:
        """An attribute's bytes, uninterpreted."""
        value = self._value(tag_of(attribute))
        return self._bytes(value) if value else b""

    def texts(self, attribute: Attribute) -> list[str]:
        """Each of an attribute's values, without padding; none if it is far too long."""
        value = self._value(tag := tag_of(attribute))
        if value is None or not 0 < value.length <= MAX_TEXT_BYTES:
            return []
        vr = self._implied_vr(tag) if value.vr == "UN" else value.vr
        return list(decoded(self._bytes(value), vr, self._encodings, self._parser.little_endian))

    def text(self, attribute: Attribute) -> str:
        return "\\".join(self.texts(attribute))

    def numbers(self, attribute: Attribute) -> tuple[float, ...]:
        """An attribute's values; none at all unless each is a finite number.

        Some writers use their locale's decimal comma, or end the list with a separator.
        """
        written = self.text(attribute).replace(",", ".").rstrip("\\")
        try:
            found = tuple(map(float, written.split("\\"))) if written else ()
        except ValueError:
            return ()
        return found if all(map(math.isfinite, found)) else ()

    def number(self, attribute: Attribute) -> float | None:
        return next(iter(self.numbers(attribute)), None)

    def count(self, attribute: Attribute) -> int:
        """A whole number, kept within DICOM's range for one; 0 where there is none."""
        return max(-(2**31), min(int(self.number(attribute) or 0), 2**31 - 1))

    def items(self, attribute: Attribute) -> list["Header"]:
        """A sequence's items; none if it is not one, is malformed, or takes too much effort."""
        value, parser = self._value(tag_of(attribute)), self._parser
        if not self._is_item:  # a sequence and all that it nests share one allowance of steps
            parser = Parser(parser.data, little_endian=parser.little_endian)
        try:
            if value is None or not parser.holds_items(value):
                return []
            items, _ = parser.items(value, self.index.end, self.index.implicit)
            return [Header(parser, item, self) for item in items]
        except MALFORMED:
            return []

    @property
    def is_given_up(self) -> bool:
        """Whether this item's sequence has used up its steps, after which `items` finds none."""
        return self._parser.is_spent

    def private_tag(self, group: int, creator: str, element: int) -> int | None:
        """The tag of a vendor's element, if this header has that vendor's block."""
        for block in range(0x10, 0x18):
            if self.text(group << 16 | block).casefold() == creator.casefold():
                return group << 16 | block << 8 | element
        return None

    def private_number(self, group: int, creator: str, element: int) -> float | None:
        tag = self.private_tag(group, creator, element)
        return None if tag is None else self.number(tag)

    @cached_property
    def dataset(self) -> Dataset:
        """Make a pydicom data set of the header, for pydicom's own functions. This is slow."""
        start = min(self.index.offsets.values(), default=0)
        stream = BytesIO(self._parser.data[start : self.index.end])
        return read_dataset(stream, self.index.implicit, self._parser.little_endian)

    def _value(self, tag: int) -> Value | None:
        at = self.index.offsets.get(tag)
        return None if at is None else self._parser.value(at, self.index.implicit)

    def _bytes(self, value: Value) -> bytes:
        return self._parser.data[value.start : min(value.start + value.length, self.index.end)]

    def _implied_vr(self, tag: int) -> str:
        group, block = tag >> 16, tag >> 8 & 0xFF
        vr = implied_vr(tag, self.text(group << 16 | block) if group % 2 and block else "")
        if vr == "US or SS":
            return "SS" if self.count("PixelRepresentation") else "US"
        return vr
