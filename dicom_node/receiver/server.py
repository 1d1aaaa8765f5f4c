"""The listening socket, with a thread for each connection."""

import logging
import socket
import socketserver
import sys
import threading
from collections.abc import Callable
from typing import Any

from dicom_node.config.schema import Config
from dicom_node.errors import NodeError, unforeseen
from dicom_node.ledger import Ledger
from dicom_node.receiver.association import Association
from dicom_node.receiver.intake import Intake
from dicom_node.receiver.negotiation import Caller
from dicom_node.receiver.sessions import Sessions
from dicom_node.upper_layer.link import Link

log = logging.getLogger(__name__)

DRAIN_SECONDS = 5.0


class Receiver(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 256

    def __init__(
        self,
        config: Callable[[], Config],
        *,
        intake: Intake,
        ledger: Ledger,
        sessions: Sessions,
        on_complete: Callable[[], None],
    ) -> None:
        """`on_complete` is called when something may have become ready to plan."""
        self._sessions, self._on_complete = sessions, on_complete
        self._shared = (config, sessions, intake, ledger, on_complete)
        node = config().node
        self.address_family = socket.AF_INET6 if ":" in node.host else socket.AF_INET
        try:
            super().__init__((node.host, node.port), socketserver.BaseRequestHandler)
        except OSError as error:
            raise NodeError(f"cannot listen on {node.host}:{node.port}: {error.strerror}") from None

    def start(self) -> None:
        threading.Thread(target=self.serve_forever, name="receiver", daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()
        self._sessions.drain(DRAIN_SECONDS)

    def finish_request(self, request: Any, client_address: Any) -> None:
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        session = self._sessions.open(Link(request))
        caller = Caller(host=client_address[0].removeprefix("::ffff:"))
        try:
            Association(session, caller, *self._shared).serve()
        finally:
            self._sessions.close(session)
            session.link.socket.close()
            if session.series:
                self._on_complete()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if error := sys.exception():
            log.error("dropped a connection from %s: %s", client_address[0], unforeseen(error))
