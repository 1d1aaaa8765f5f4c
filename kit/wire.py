"""Peers that can be made to misbehave, as real ones do: stall, stop half way or overshoot."""

import socket
import socketserver
import struct
import threading
import time
from contextlib import suppress

from pydicom import uid
from pynetdicom.dsutils import encode

from kit.peers import LOOPBACK
from kit.phantoms import item

PHOTOGRAPH = uid.OphthalmicPhotography8BitImageStorage


def pdu(kind, body):
    return struct.pack(">BxI", kind, len(body)) + body


def sub_item(kind, body):
    return struct.pack(">BxH", kind, len(body)) + body


LENGTH, IMPLEMENTATION = sub_item(0x51, struct.pack(">I", 16384)), sub_item(0x52, b"1.2.3")
TITLES = b"ADAPTSEG".ljust(16) + b"PACS".ljust(16)


def terms(contexts, *, titles=TITLES, user=LENGTH + IMPLEMENTATION, more=b""):
    """The body of an association's request or acceptance."""
    opening = b"\0\1\0\0" + titles + bytes(32) + sub_item(0x10, b"1.2.840.10008.3.1.1.1")
    return opening + contexts + sub_item(0x50, user) + more


# What peers put in either that the standard forbids or doesn't know, as arguments of `terms`.
ODD_TERMS = {
    "titles padded with NUL": {"titles": b"ADAPTSEG".ljust(16, b"\0") + b"PACS".ljust(16, b"\0")},
    "titles with more after NUL": {
        "titles": b"ADAPTSEG\0\xcd\xcd\xcd\xcd\xcdxy" + b"PACS\0".ljust(16)
    },
    "titles padded in front": {"titles": b"ADAPTSEG".rjust(16) + b"PACS".center(16)},
    **{
        name: {"user": LENGTH + IMPLEMENTATION + sub_item(kind, value)}
        for name, kind, value in [
            ("a version padded with NUL", 0x55, b"V1".ljust(16, b"\0")),
            ("a version of 17 characters", 0x55, b"V" * 17),
            ("a version that is not ASCII", 0x55, b"R\xf6ntgen\\1"),
            ("an empty version", 0x55, b""),
            ("an unknown sub-item", 0x5F, b"abc"),
            ("a role for no class", 0x54, b"\0\0\2\2"),
            ("an unknown kind of identity", 0x58, b"\x09\0\0\2me\0\0"),
        ]
    },
    "an overlong class UID": {"user": LENGTH + sub_item(0x52, b"1." * 40)},
    "no class UID": {"user": LENGTH},
    "no maximum length": {"user": IMPLEMENTATION},
    "an odd maximum length": {"user": sub_item(0x51, struct.pack(">I", 4097)) + IMPLEMENTATION},
    "an unknown item": {"more": sub_item(0x60, b"ab")},
    "padding at the end": {"more": bytes(2)},
}


class Wire:
    def __init__(self, port):
        self.socket = socket.create_connection((LOOPBACK, port), timeout=60)

    def associate(self, syntax=uid.ExplicitVRLittleEndian, *, padding=b"", **oddities):
        """Returns the kind of PDU that came back: 2 accepted, 3 rejected."""
        context = sub_item(0x30, PHOTOGRAPH.encode() + padding)
        context += sub_item(0x40, syntax.encode() + padding)
        self.socket.sendall(pdu(1, terms(sub_item(0x20, b"\1\0\0\0" + context), **oddities)))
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


class Relay(socketserver.ThreadingTCPServer):
    """A context manager that stands before a real peer, and lets `edit` replace its first PDU.

    `edit` takes that PDU's body, and gives the pieces to send in its place.
    """

    allow_reuse_address = daemon_threads = True

    def __init__(self, port, peer_port, edit):
        super().__init__((LOOPBACK, port), None)
        self.peer_port, self.edit = peer_port, edit
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, caller, _):
        peer = Wire(self.peer_port)
        threading.Thread(target=_pass_on, args=(caller, peer.socket), daemon=True).start()
        with peer.socket, suppress(OSError, struct.error):
            for piece in self.edit(peer.read()[1]):
                caller.sendall(piece)
            _pass_on(peer.socket, caller)


def _pass_on(source, target):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


def trickled(data):
    """Each byte comes soon after the last, and the whole takes minutes."""
    for byte in data.ljust(3000):
        time.sleep(0.1)
        yield bytes([byte])
