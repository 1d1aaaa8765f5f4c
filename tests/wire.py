"""A sender that can be made to misbehave, as real ones do: stall, stop half way or overshoot."""

import socket
import struct
from contextlib import suppress

from pydicom import uid
from pynetdicom.dsutils import encode

from tests.peers import LOOPBACK
from tests.phantoms import item

PHOTOGRAPH = uid.OphthalmicPhotography8BitImageStorage


def pdu(kind, body):
    return struct.pack(">BxI", kind, len(body)) + body


def _item(kind, body):
    return struct.pack(">BxH", kind, len(body)) + body


class Wire:
    def __init__(self, port):
        self.socket = socket.create_connection((LOOPBACK, port), timeout=60)

    def associate(self, syntax=uid.ExplicitVRLittleEndian):
        """Returns the kind of PDU that came back: 2 accepted, 3 rejected."""
        context = b"\1\0\0\0" + _item(0x30, PHOTOGRAPH.encode()) + _item(0x40, syntax.encode())
        body = b"\0\1\0\0" + b"ADAPTSEG".ljust(16) + b"PACS".ljust(16) + bytes(32)
        body += _item(0x10, b"1.2.840.10008.3.1.1.1") + _item(0x20, context)
        body += _item(0x50, _item(0x51, struct.pack(">I", 16384)) + _item(0x52, b"1.2.3"))
        self.socket.sendall(pdu(1, body))
        return self.read()[0]

    def begin_store(self, sop_uid="1.2.3"):
        command = item(
            AffectedSOPClassUID=PHOTOGRAPH,
            CommandField=1,
            MessageID=1,
            Priority=0,
            CommandDataSetType=0,
            AffectedSOPInstanceUID=sop_uid,
        )
        self._fragment(3, encode(command, True, True))

    def data(self, data, *, last=False):
        self._fragment(2 * last, data)

    def status(self):
        kind, body = self.read()
        assert kind == 4
        at = body.index(b"\0\0\0\x09\2\0\0\0") + 8
        return int.from_bytes(body[at : at + 2], "little")

    def read(self):
        kind, length = struct.unpack(">BxI", self.socket.recv(6, socket.MSG_WAITALL))
        return kind, self.socket.recv(length, socket.MSG_WAITALL)

    def is_dropped(self):
        """Waits for the other end to close the connection."""
        with suppress(ConnectionResetError):
            while self.socket.recv(4096):
                pass
        return True

    def _fragment(self, control, data):
        self.socket.sendall(pdu(4, struct.pack(">IBB", len(data) + 2, 1, control) + data))
