"""Protocol data units on a socket (PS3.8 section 9.3), bounded in size and time."""

import socket
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import IntEnum
from typing import NamedTuple

LARGEST_PDU = 1 << 20


class Pdu(IntEnum):
    ASSOCIATE_RQ = 1
    ASSOCIATE_AC = 2
    ASSOCIATE_RJ = 3
    P_DATA = 4
    RELEASE_RQ = 5
    RELEASE_RP = 6
    ABORT = 7


class ProtocolError(Exception):
    """The peer broke the protocol or a limit. The message says how."""


class Fragment(NamedTuple):
    context_id: int
    is_command: bool
    is_last: bool
    data: memoryview


def packed(kind: int, body: bytes) -> bytes:
    return struct.pack(">BxI", kind, len(body)) + body


class Link:
    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self.largest_to_send = 0  # the caller's limit; 0 for none

    def read(self, seconds: float) -> tuple[int, bytes]:
        """The next PDU's type and body. Raises TimeoutError if it takes longer than `seconds`."""
        deadline = time.monotonic() + seconds
        kind, length = struct.unpack(">BxI", self._read(6, deadline))
        if not Pdu.ASSOCIATE_RQ <= kind <= Pdu.ABORT:
            raise ProtocolError("what it sent is not DICOM")
        if length > LARGEST_PDU:
            raise ProtocolError(f"a PDU of {length} bytes is past the limit of {LARGEST_PDU}")
        return kind, self._read(length, deadline)

    def fragments(self, seconds: float, *, on_release: Callable[[], None]) -> Iterator[Fragment]:
        """The pieces of messages, until a release. `on_release` is called before its answer."""
        while True:
            kind, body = self.read(seconds)
            if kind == Pdu.RELEASE_RQ:
                on_release()
                self.write(Pdu.RELEASE_RP, bytes(4))
                return
            if kind != Pdu.P_DATA:
                raise ConnectionAbortedError
            rest = memoryview(body)
            while rest:
                length = int.from_bytes(rest[:4], "big")
                if not 2 <= length <= len(rest) - 4:
                    raise ProtocolError("a malformed P-DATA PDU")
                yield Fragment(rest[4], bool(rest[5] & 1), bool(rest[5] & 2), rest[6 : 4 + length])
                rest = rest[4 + length :]

    def write(self, kind: Pdu, body: bytes) -> None:
        self.socket.sendall(packed(kind, body))

    def write_command(self, context_id: int, command: bytes) -> None:
        size = max(self.largest_to_send - 6, 1) if self.largest_to_send else len(command)
        for start in range(0, len(command), size):
            piece = command[start : start + size]
            control = 3 if start + size >= len(command) else 1
            self.write(Pdu.P_DATA, struct.pack(">IBB", len(piece) + 2, context_id, control) + piece)

    def abort(self) -> None:
        with suppress(OSError):
            self.write(Pdu.ABORT, bytes([0, 0, 2, 0]))

    def hang_up(self) -> None:
        """From any thread: end the connection, which wakes the thread that reads it."""
        with suppress(OSError):
            socket.socket.shutdown(self.socket, socket.SHUT_RDWR)

    def _read(self, count: int, deadline: float) -> bytes:
        pieces = []
        while count:
            self.socket.settimeout(max(deadline - time.monotonic(), 0.001))
            if not (piece := self.socket.recv(count)):
                raise ConnectionResetError
            pieces.append(piece)
            count -= len(piece)
        # A sender without TCP_NODELAY waits for this acknowledgement, 40 ms if it is delayed.
        if hasattr(socket, "TCP_QUICKACK"):
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        return b"".join(pieces)
