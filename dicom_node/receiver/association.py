"""One connection, from its first byte to its release."""

import socket
import sqlite3
import ssl
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain

from dicom_node.config.schema import Config
from dicom_node.config.tls import tls_context
from dicom_node.ledger import Ledger
from dicom_node.ledger.batches import Wait
from dicom_node.receiver import negotiation
from dicom_node.receiver.admission import RefusedError, admit
from dicom_node.receiver.commands import Command, Status, data_set, read_command
from dicom_node.receiver.intake import Intake, NoRoomError, TooLargeError
from dicom_node.receiver.negotiation import Caller, Rejection
from dicom_node.receiver.partial_object import PartialObject
from dicom_node.receiver.sessions import Session, Sessions
from dicom_node.upper_layer.link import Fragment, ProtocolError

GREETING_SECONDS = 10.0  # for each of the first byte, the TLS handshake and the request
TLS_HANDSHAKE = b"\x16"


@dataclass
class Association:
    """One caller's association: it negotiates, and then answers each C-ECHO and C-STORE."""

    session: Session
    caller: Caller
    config: Callable[[], Config]
    sessions: Sessions
    intake: Intake
    ledger: Ledger
    on_complete: Callable[[], None]
    open_series: str | None = None  # the one whose slices it was sending last

    def __post_init__(self) -> None:
        self._mark = self.intake.misses.new_mark()

    def serve(self) -> None:
        link = self.session.link
        try:
            syntaxes = self._negotiate()
            fragments = link.fragments(
                self.config().limits.stall_seconds, on_release=lambda: self._mark.move_to(None)
            )
            while command := read_command(fragments):
                if command.context_id not in syntaxes:
                    raise ProtocolError("it used a presentation context that was not accepted")
                if command.is_store:
                    self._store(command, fragments, syntaxes[command.context_id])
                else:
                    self._answer(command, Status.SUCCESS)
            self.open_series = None
        except RefusedError as refusal:
            self._note(str(refusal))
            with suppress(OSError):
                negotiation.reject(link, refusal.rejection)
        except (ProtocolError, TooLargeError) as error:
            self._note(str(error))
            link.abort()
        except ssl.SSLError as error:
            if not self.session.admitted:
                self._note(f"TLS failed: {getattr(error, 'verify_message', None) or error.reason}")
        except TimeoutError:
            if self.session.storing:
                self._note("it stalled in the middle of an object")
            else:
                self.open_series = None  # some senders keep an association until it is dropped
            link.abort()
        except OSError:
            pass  # the caller went away, and knows what was not acknowledged
        finally:
            if self.open_series:
                self.intake.misses.note_interruption(self.open_series)
            self._mark.move_to(None)

    def _negotiate(self) -> dict[int, str]:
        config, link = self.config(), self.session.link
        seconds = min(GREETING_SECONDS, config.limits.stall_seconds)
        link.socket.settimeout(seconds)
        if link.socket.recv(1, socket.MSG_PEEK) == TLS_HANDSHAKE:
            if config.tls is None:
                raise ProtocolError("it called with TLS, and the node has no [tls] table")
            link.socket = secure = tls_context(config.tls, server=True).wrap_socket(
                link.socket, server_side=True, do_handshake_on_connect=False
            )
            secure.do_handshake()
            self.caller = replace(self.caller, tls=True)
        request = negotiation.read_request(link, seconds)
        self.caller = replace(
            self.caller, calling_ae=request.calling_ae, called_ae=request.called_ae
        )
        admit(self.caller, config)
        if not self.sessions.admit(self.session, most=config.limits.associations):
            reason = f"{config.limits.associations} associations were open already"
            raise RefusedError(Rejection.BUSY, reason)
        return negotiation.accept(link, request)

    def _store(self, command: Command, fragments: Iterator[Fragment], syntax: str) -> None:
        config, partial_object, kept = self.config(), PartialObject(syntax), False
        pieces = partial_object.watch(data_set(fragments, command))
        self.session.storing = partial_object
        try:
            file = chain[bytes | memoryview]([command.file_header(syntax, self.caller)], pieces)
            (series_uid, wait), kept = self.intake.take(file, self.caller, config.limits), True
        except NoRoomError as error:
            deque(pieces, maxlen=0)  # the sender listens only once it has sent all
            self._note(str(error))
            self._answer(command, Status.OUT_OF_RESOURCES, str(error))
        except TooLargeError as error:
            self._answer(command, Status.OUT_OF_RESOURCES, str(error))
            raise
        else:
            awaited = series_uid if wait > Wait.NOTHING else None
            self.open_series = series_uid if wait == Wait.QUIET else None
            self._mark.move_to(self.open_series)
            self.session.stored(awaited, quiet_seconds=config.node.quiet_seconds)
            self._answer(command, Status.SUCCESS)
            if awaited is None:
                self.on_complete()
        finally:
            if not kept:
                self._note_miss(command, partial_object)
        self.session.storing = None

    def _note_miss(self, command: Command, partial_object: PartialObject) -> None:
        sop_uid, sop_class = command.sop_instance_uid, command.sop_class_uid
        miss = partial_object.as_miss(
            sop_uid.decode("latin-1"), self.caller.calling_ae, sop_class.decode("latin-1")
        )
        if self.open_series and not miss.series_uid:
            miss = miss._replace(series_uid=self.open_series)
        if self.intake.misses.note(miss) != self.open_series:
            self.open_series = None  # it had gone on to another

    def _answer(self, command: Command, status: Status, comment: str = "") -> None:
        self.session.link.write_command(command.context_id, command.response(status, comment))

    def _note(self, reason: str) -> None:
        caller = self.caller
        with suppress(sqlite3.OperationalError):  # a full disk: the log line must do
            self.ledger.audit.refuse(
                calling_ae=caller.calling_ae,
                called_ae=caller.called_ae,
                host=caller.host,
                reason=reason,
            )
