"""Association negotiation: what a caller asks for, and the node's answer."""

import struct
from dataclasses import dataclass
from enum import Enum

from pydicom import uid
from pynetdicom import AllStoragePresentationContexts, build_context
from pynetdicom.pdu import A_ASSOCIATE_AC, A_ASSOCIATE_RJ, A_ASSOCIATE_RQ
from pynetdicom.pdu_primitives import (
    A_ASSOCIATE,
    ImplementationClassUIDNotification,
    ImplementationVersionNameNotification,
    MaximumLengthNotification,
)
from pynetdicom.presentation import PresentationContext

from dicom_node.identity import IMPLEMENTATION_CLASS_UID, IMPLEMENTATION_VERSION
from dicom_node.receiver.link import LARGEST_PDU, Link, Pdu, ProtocolError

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


def read_request(link: Link, seconds: float) -> A_ASSOCIATE:
    kind, body = link.read(seconds)
    if kind != Pdu.ASSOCIATE_RQ:
        raise ProtocolError("it did not start with an association request")
    try:
        pdu = A_ASSOCIATE_RQ()
        pdu.decode(struct.pack(">BxI", kind, len(body)) + body)
        return pdu.to_primitive()
    except (ValueError, TypeError, LookupError, AttributeError, AssertionError, struct.error):
        raise ProtocolError("a malformed association request") from None


def reject(link: Link, rejection: Rejection) -> None:
    pdu = A_ASSOCIATE_RJ()
    pdu.result, pdu.source, pdu.reason_diagnostic = rejection.value
    link.socket.sendall(pdu.encode())


def accept(link: Link, request: A_ASSOCIATE) -> dict[int, uid.UID]:
    """Answer a request. Returns the transfer syntax of each context accepted, by its ID."""
    contexts = [_answer(context) for context in request.presentation_context_definition_list]
    length = MaximumLengthNotification()
    length.maximum_length_received = LARGEST_PDU
    implementation = ImplementationClassUIDNotification()
    implementation.implementation_class_uid = uid.UID(IMPLEMENTATION_CLASS_UID)
    version = ImplementationVersionNameNotification()
    version.implementation_version_name = IMPLEMENTATION_VERSION

    answer = A_ASSOCIATE()
    answer.application_context_name = uid.UID("1.2.840.10008.3.1.1.1")
    answer.calling_ae_title = request.calling_ae_title
    answer.called_ae_title = request.called_ae_title
    answer.presentation_context_definition_results_list = contexts
    answer.user_information = [length, implementation, version]
    link.largest_to_send = request.maximum_length_received or 0
    link.socket.sendall(A_ASSOCIATE_AC(answer).encode())
    return {c.context_id or 0: c.transfer_syntax[0] for c in contexts if c.result == 0}


def _answer(proposed: PresentationContext) -> PresentationContext:
    """Take the caller's first choice of syntax that the node can decode."""
    syntax = next((s for s in proposed.transfer_syntax if s in TRANSFER_SYNTAXES), None)
    context = build_context(VERIFICATION, syntax or uid.ImplicitVRLittleEndian)
    context.context_id = proposed.context_id
    context.result = 3 if not _is_served(proposed.abstract_syntax or "") else 0 if syntax else 4
    return context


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
