"""Association negotiation: what a caller asks for, and the node's answer."""

from dataclasses import dataclass
from enum import Enum

from pydicom import uid
from pynetdicom import AllStoragePresentationContexts

from dicom_node.upper_layer.link import LARGEST_PDU, Link, Pdu, ProtocolError
from dicom_node.upper_layer.terms import Context, Result, Terms

VERIFICATION = "1.2.840.10008.1.1"
STORAGE_CLASSES = frozenset(c.abstract_syntax for c in AllStoragePresentationContexts)
TRANSFER_SYNTAXES = frozenset(
    [
        *uid.UncompressedTransferSyntaxes,
        *uid.RLETransferSyntaxes,
        *uid.JPEGTransferSyntaxes,
        *uid.JPEGLSTransferSyntaxes,
        *(
            s
            for s in uid.JPEG2000TransferSyntaxes
            if s not in (uid.JPEG2000MC, uid.JPEG2000MCLossless)
        ),
    ]
)


class Rejection(Enum):
    """Result, source and reason, from PS3.8 table 9-21."""

    NO_REASON = (1, 1, 1)
    CALLING_TITLE = (1, 1, 3)
    CALLED_TITLE = (1, 1, 7)
    BUSY = (2, 3, 2)


@dataclass(frozen=True)
class Caller:
    host: str
    tls: bool = False
    calling_ae: str = ""
    called_ae: str = ""


def read_request(link: Link, seconds: float) -> Terms:
    kind, body = link.read(seconds)
    if kind != Pdu.ASSOCIATE_RQ:
        raise ProtocolError("it did not start with an association request")
    return Terms.decode(body)


def reject(link: Link, rejection: Rejection) -> None:
    link.write(Pdu.ASSOCIATE_RJ, bytes([0, *rejection.value]))


def accept(link: Link, request: Terms) -> dict[int, str]:
    """Answer a request. Returns the transfer syntax of each context accepted, by its ID."""
    contexts = tuple(map(_answer, request.contexts))
    link.largest_to_send = request.maximum_length
    link.write(Pdu.ASSOCIATE_AC, Terms(request.titles, contexts, LARGEST_PDU).as_acceptance())
    return {c.id: c.transfer_syntaxes[0] for c in contexts if c.result == Result.ACCEPTED}


def _answer(proposed: Context) -> Context:
    """Take the caller's first choice of syntax that the node can decode."""
    syntax = next((s for s in proposed.transfer_syntaxes if s in TRANSFER_SYNTAXES), None)
    result = Result.ACCEPTED if syntax else Result.TRANSFER_SYNTAXES_REFUSED
    if not _is_served(proposed.abstract_syntax):
        result = Result.ABSTRACT_SYNTAX_REFUSED
    return Context(proposed.id, result, "", (syntax or uid.ImplicitVRLittleEndian,))


def _is_served(sop_class: str) -> bool:
    """Verification and any storage class, retired and private ones too.

    A PACS that routes whole studies gives up on a study if one of its objects is refused.
    """
    return (
        sop_class == VERIFICATION
        or sop_class in STORAGE_CLASSES
        or sop_class.startswith("1.2.840.10008.5.1.4.1.1.")
        or not sop_class.startswith("1.2.840.10008.")
    )
