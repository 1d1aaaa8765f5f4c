"""Opening an association with a peer, or saying in an admin's words why that failed."""

import socket
import ssl
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from pynetdicom import AE, Association, evt
from pynetdicom.dimse_primitives import C_STORE

from dicom_node.config.peer import Peer
from dicom_node.config.schema import Config
from dicom_node.config.tls import tls_context
from dicom_node.identity import IMPLEMENTATION_CLASS_UID, IMPLEMENTATION_VERSION
from dicom_node.sender.answers import SYNTAXES, Answers
from dicom_node.sender.errors import UnreachableError

CONNECT_SECONDS = 5
MOST_STRAY_ANSWERS = 8
PENDING = (0xFF00, 0xFF01)


@contextmanager
def associate(config: Config, peer: Peer, sop_classes: Iterable[str]) -> Iterator[Association]:
    """Open an association with a peer. It is not established if the peer accepted no SOP class."""
    ae = AE(config.node.ae_title)
    ae.implementation_class_uid = IMPLEMENTATION_CLASS_UID
    ae.implementation_version_name = IMPLEMENTATION_VERSION
    seconds = config.limits.stall_seconds
    ae.connection_timeout = min(CONNECT_SECONDS, seconds)
    ae.acse_timeout = min(2 * CONNECT_SECONDS, seconds)
    ae.dimse_timeout = ae.network_timeout = seconds
    for sop_class in sop_classes:
        for syntax in SYNTAXES:
            ae.add_requested_context(sop_class, syntax)
    host, port = str(peer.host), peer.port or 0
    tls = tls_context(config.tls, server=False) if config.tls and config.uses_tls(peer) else None
    answers = Answers(seconds)
    try:
        association = ae.associate(
            host,
            port,
            ae_title=str(peer.ae_title),
            tls_args=(tls, host) if tls else None,
            evt_handlers=[(evt.EVT_CONN_OPEN, answers.take_over)],
        )
    except socket.gaierror:
        raise UnreachableError(f"unreachable: the host name {host} is not known") from None
    if answers.rejection is not None:
        raise UnreachableError(_why_rejected(answers.rejection, config, peer))
    if not association.is_established and not association.rejected_contexts:
        raise UnreachableError(_why_silent(host, port, tls))
    try:
        yield keep_answers(association)
    finally:
        association.release()


def keep_answers(association: Association) -> Association:
    """Give each call its own answers and no others, on an association that only asks.

    pynetdicom's reactor polls the same queue. It can run once more after it has said that it is
    paused, take a quick answer for a request, and so leave the caller to time out. And pynetdicom
    would take a peer's second answer to one request for its answer to the next.
    """
    dimse: Any = association.dimse
    send, take, message_id = dimse.send_msg, dimse.get_msg, 0

    def send_numbered(request: Any, context_id: int) -> None:
        nonlocal message_id
        request.MessageID = message_id = message_id % 0xFFFF + 1
        send(request, context_id)

    def take_own(block: bool = False) -> tuple[int | None, Any]:
        for _ in range(MOST_STRAY_ANSWERS if block else 0):
            context_id, answer = take(block)
            if answer is None or _is_awaited(answer, message_id):
                return context_id, answer
        return None, None

    dimse.send_msg, dimse.get_msg = send_numbered, take_own
    return association


def _is_awaited(answer: Any, message_id: int) -> bool:
    is_interim = isinstance(answer, C_STORE) and answer.Status in PENDING
    return answer.MessageIDBeingRespondedTo == message_id and not is_interim


def _why_rejected(rejection: tuple[int, ...], config: Config, peer: Peer) -> str:
    ours = config.node.ae_title
    match rejection:
        case (1, 3):
            return f"our title is unknown there: add {ours} to the peer's list of AE titles"
        case (1, 7):
            return f"wrong called title: the peer does not answer to {peer.ae_title}"
        case (3, _):
            return "the peer is too busy for another association"
    return (
        f"the peer rejected the association without a reason: check that it knows {ours} "
        f"and this host, and that it is called {peer.ae_title}"
    )


def _why_silent(host: str, port: int, tls: ssl.SSLContext | None) -> str:
    """Connect once more to find out why a peer did not answer, which pynetdicom does not tell."""
    try:
        connection = socket.create_connection((host, port), CONNECT_SECONDS)
    except OSError as error:
        return f"unreachable: {host}:{port}: {error.strerror or 'no answer'}"
    with connection:
        if tls is None:
            return (
                f"{host}:{port} took the connection but gave no DICOM answer: "
                "it may be overloaded, expect TLS, or be another service's port"
            )
        try:
            tls.wrap_socket(connection, server_hostname=host).close()
        except ssl.SSLCertVerificationError as error:
            return f"TLS: the peer's certificate is not trusted: {error.verify_message}"
        except OSError:
            return "TLS: the handshake failed: the peer may not use TLS, or not trust us"
    return "TLS: the peer hung up after the handshake: it may not trust our certificate"
