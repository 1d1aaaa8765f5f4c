"""C-ECHO and C-STORE command sets (PS3.7 section 9.3), and the meta header of a stored file.

These are a few fixed elements for each image, so they are packed directly: building them as
pydicom datasets would take longer than storing the image.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

from dicom_node.identity import IMPLEMENTATION_CLASS_UID
from dicom_node.receiver.negotiation import Caller
from dicom_node.upper_layer.link import Fragment, ProtocolError

C_STORE, C_ECHO = 0x0001, 0x0030
NO_DATA_SET = 0x0101
LARGEST_COMMAND = 4096


class Status(IntEnum):
    SUCCESS = 0x0000
    OUT_OF_RESOURCES = 0xA700


@dataclass(frozen=True)
class Command:
    context_id: int
    is_store: bool
    message_id: bytes
    sop_class_uid: bytes
    sop_instance_uid: bytes

    def response(self, status: Status, comment: str = "") -> bytes:
        elements = {
            0x0002: _even(self.sop_class_uid),
            0x0100: struct.pack("<H", 0x8000 | (C_STORE if self.is_store else C_ECHO)),
            0x0120: self.message_id,
            0x0800: struct.pack("<H", NO_DATA_SET),
            0x0900: struct.pack("<H", status),
            0x0902: _even(comment.encode()[:64], b" "),
            0x1000: _even(self.sop_instance_uid),
        }
        body = b"".join(struct.pack("<HHI", 0, e, len(v)) + v for e, v in elements.items() if v)
        return struct.pack("<HHII", 0, 0, 4, len(body)) + body

    def file_header(self, transfer_syntax: str, caller: Caller) -> bytes:
        """Encode the preamble and meta header (PS3.10).

        They record the AE titles, so that a lost ledger can be rebuilt from the files.
        """
        elements = (
            (0x0002, b"UI", _even(self.sop_class_uid)),
            (0x0003, b"UI", _even(self.sop_instance_uid)),
            (0x0010, b"UI", _even(transfer_syntax.encode())),
            (0x0012, b"UI", _even(IMPLEMENTATION_CLASS_UID.encode())),
            (0x0017, b"AE", _even(caller.calling_ae.encode(), b" ")),
            (0x0018, b"AE", _even(caller.called_ae.encode(), b" ")),
        )
        body = struct.pack("<HH2sxxI", 2, 1, b"OB", 2) + b"\0\1"
        body += b"".join(struct.pack("<HH2sH", 2, e, vr, len(v)) + v for e, vr, v in elements)
        return bytes(128) + b"DICM" + struct.pack("<HH2sHI", 2, 0, b"UL", 4, len(body)) + body


def read_command(fragments: Iterator[Fragment]) -> Command | None:
    """The next request, or None once the association is released."""
    encoded = b""
    for fragment in fragments:
        encoded += fragment.data
        if not fragment.is_command or len(encoded) > LARGEST_COMMAND:
            raise ProtocolError("a malformed command")
        if fragment.is_last:
            return _decode(encoded, fragment.context_id)
    return None


def data_set(fragments: Iterator[Fragment], command: Command) -> Iterator[memoryview]:
    """The pieces of the data set that follows a C-STORE request."""
    for fragment in fragments:
        if fragment.is_command or fragment.context_id != command.context_id:
            break
        yield fragment.data
        if fragment.is_last:
            return
    raise ProtocolError("a data set broke off")


def _decode(encoded: bytes, context_id: int) -> Command:
    elements, at = {}, 0
    while at + 8 <= len(encoded):
        element, length = struct.unpack_from("<xxHI", encoded, at)
        elements[element] = encoded[at + 8 : at + 8 + length]
        at += 8 + length
    kind, data_set_type = (int.from_bytes(elements.get(e, b""), "little") for e in (0x100, 0x800))
    if (kind, data_set_type == NO_DATA_SET) not in ((C_STORE, False), (C_ECHO, True)):
        raise ProtocolError("it asked for a service other than C-ECHO and C-STORE")
    sop_class, sop_instance = (elements.get(e, b"").rstrip(b"\0 ") for e in (0x0002, 0x1000))
    return Command(context_id, kind == C_STORE, elements.get(0x0110, b""), sop_class, sop_instance)


def _even(value: bytes, padding: bytes = b"\0") -> bytes:
    return value + padding * (len(value) % 2)
