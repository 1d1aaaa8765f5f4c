"""Reading a peer's PDUs for pynetdicom, within the receiver's limits and with its leniency."""

import socket
from dataclasses import replace
from functools import partial

from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import evt

from dicom_node.upper_layer.link import Link, Pdu, ProtocolError, packed
from dicom_node.upper_layer.terms import Context, Result, Terms

SYNTAXES = (ExplicitVRLittleEndian, ImplicitVRLittleEndian)


class Answers:
    """A replacement for `recv` on an association's socket.

    pynetdicom's own waits for ever on a PDU that trickles in, and its decoder gives up on any
    value that the standard does not list. So each PDU is read whole, and handed on in a plain form.

    Attributes:
        rejection: The source and reason of an A-ASSOCIATE-RJ, once one has come.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._unread = bytearray()
        self.rejection: tuple[int, ...] | None = None

    def take_over(self, event: evt.Event) -> None:
        """Handle EVT_CONN_OPEN."""
        if (wrapper := event.assoc.dul.socket) and wrapper.socket:
            wrapper.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            wrapper.socket.settimeout(self._seconds)  # or a peer that stops reading holds us
            wrapper.recv = partial(self._recv, Link(wrapper.socket))  # type: ignore[method-assign]

    def _recv(self, link: Link, nr_bytes: int) -> bytearray:
        if nr_bytes and not self._unread:
            try:
                kind, body = link.read(self._seconds)
                self._unread += packed(kind, self._plain(kind, body))
            except ProtocolError as error:
                raise ConnectionAbortedError from error
        wanted, self._unread = self._unread[:nr_bytes], self._unread[nr_bytes:]
        return wanted

    def _plain(self, kind: int, body: bytes) -> bytes:
        if kind == Pdu.ASSOCIATE_AC:
            terms = Terms.decode(body)
            contexts = tuple(_usable(context) for context in terms.contexts if context.id % 2)
            return replace(terms, titles=b" " * 32, contexts=contexts).as_acceptance()
        if kind == Pdu.ASSOCIATE_RJ:
            self.rejection = tuple(body[2:4])
            return bytes([0, 1, 1, 1])
        return bytes(4) if kind == Pdu.ABORT else body


def _usable(context: Context) -> Context:
    """Return the context, marked as refused unless its syntax is one that the node can send."""
    if context.result == Result.ACCEPTED and set(context.transfer_syntaxes[:1]) & set(SYNTAXES):
        return context
    return Context(context.id, Result.TRANSFER_SYNTAXES_REFUSED, "", SYNTAXES)
