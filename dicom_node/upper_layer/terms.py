"""The terms in an A-ASSOCIATE-RQ or -AC (PS3.8 section 9.3), read as leniently as DCMTK does.

pynetdicom drops an association for a fault in any item, even in one that nobody reads, such as a
version name of 17 characters. Here only the items that the node uses are looked at.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Self

from dicom_node.identity import IMPLEMENTATION_CLASS_UID, IMPLEMENTATION_VERSION
from dicom_node.upper_layer.link import ProtocolError

APPLICATION_CONTEXT = b"1.2.840.10008.3.1.1.1"
SAFE_LENGTH = 4096  # of a PDU, for a peer that states no maximum
FIXED_BYTES = 68  # the protocol version, both titles and the reserved fields


class Item(IntEnum):
    APPLICATION_CONTEXT = 0x10
    PROPOSED_CONTEXT = 0x20
    ANSWERED_CONTEXT = 0x21
    ABSTRACT_SYNTAX = 0x30
    TRANSFER_SYNTAX = 0x40
    USER_INFORMATION = 0x50
    MAXIMUM_LENGTH = 0x51
    IMPLEMENTATION_CLASS = 0x52
    IMPLEMENTATION_VERSION = 0x55


class Result(IntEnum):
    """What became of a presentation context, from PS3.8 table 9-18."""

    ACCEPTED = 0
    ABSTRACT_SYNTAX_REFUSED = 3
    TRANSFER_SYNTAXES_REFUSED = 4


class Context(NamedTuple):
    """A presentation context. An answer has no abstract syntax, and a proposal no result."""

    id: int
    result: int
    abstract_syntax: str
    transfer_syntaxes: tuple[str, ...]


@dataclass(frozen=True)
class Terms:
    """`titles` holds both title fields as they came. A `maximum_length` of 0 sets no limit."""

    titles: bytes
    contexts: tuple[Context, ...]
    maximum_length: int

    @classmethod
    def decode(cls, body: bytes) -> Self:
        """Read the body of either PDU, or raise ProtocolError."""
        if len(body) < FIXED_BYTES:
            raise ProtocolError("a malformed association request or answer")
        contexts, maximum_length = [], SAFE_LENGTH
        for kind, value in _items(body[FIXED_BYTES:]):
            if kind in (Item.PROPOSED_CONTEXT, Item.ANSWERED_CONTEXT) and len(value) >= 4:
                contexts.append(_context(value))
            elif kind == Item.USER_INFORMATION and (
                stated := dict(_items(value)).get(Item.MAXIMUM_LENGTH)
            ):
                maximum_length = int.from_bytes(stated[:4]) & ~1  # no fragment may be odd
        return cls(body[4:36], tuple(contexts), maximum_length)

    @property
    def called_ae(self) -> str:
        return _text(self.titles[:16])

    @property
    def calling_ae(self) -> str:
        return _text(self.titles[16:])

    def as_acceptance(self) -> bytes:
        """The body of an A-ASSOCIATE-AC with these terms."""
        user_information = (
            _item(Item.MAXIMUM_LENGTH, self.maximum_length.to_bytes(4))
            + _item(Item.IMPLEMENTATION_CLASS, IMPLEMENTATION_CLASS_UID.encode())
            + _item(Item.IMPLEMENTATION_VERSION, IMPLEMENTATION_VERSION.encode())
        )
        return (
            struct.pack(">H2x32s32x", 1, self.titles)
            + _item(Item.APPLICATION_CONTEXT, APPLICATION_CONTEXT)
            + b"".join(map(_answered, self.contexts))
            + _item(Item.USER_INFORMATION, user_information)
        )


def _items(data: bytes) -> Iterator[tuple[int, bytes]]:
    """The type and value of each item. One that claims too much ends where its parent does."""
    at = 0
    while at + 4 <= len(data):
        kind, length = struct.unpack_from(">BxH", data, at)
        yield kind, data[at + 4 : at + 4 + length]
        at += 4 + length


def _context(value: bytes) -> Context:
    named = [(kind, _text(name)) for kind, name in _items(value[4:])]
    syntaxes = tuple(name for kind, name in named if kind == Item.TRANSFER_SYNTAX)
    return Context(value[0], value[2], dict(named).get(Item.ABSTRACT_SYNTAX, ""), syntaxes)


def _text(value: bytes) -> str:
    """Programs in C end a name with NUL, and may leave anything after that."""
    return value.partition(b"\0")[0].decode("latin-1").strip()


def _answered(context: Context) -> bytes:
    syntax = _item(Item.TRANSFER_SYNTAX, context.transfer_syntaxes[0].encode())
    return _item(Item.ANSWERED_CONTEXT, struct.pack("BxBx", context.id, context.result) + syntax)


def _item(kind: Item, value: bytes) -> bytes:
    return struct.pack(">BxH", kind, len(value)) + value
