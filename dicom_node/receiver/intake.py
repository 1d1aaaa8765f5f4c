"""From bytes on the wire to a durable file that the ledger knows."""

import logging
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from dicom_node.config.schema import Limits
from dicom_node.ledger import Ledger
from dicom_node.ledger.arrivals import Arrival
from dicom_node.reader.errors import UnreadableError
from dicom_node.reader.instance import read_instance
from dicom_node.receiver.negotiation import Caller
from dicom_node.spool.folder import Spool

log = logging.getLogger(__name__)

DISK_CHECK_BYTES = 16 << 20


class NoRoomError(Exception):
    """The object cannot be kept now. The sender should try again later."""


class TooLargeError(Exception):
    """The object is past the size limit."""


class Intake:
    def __init__(self, spool: Spool, ledger: Ledger) -> None:
        self._spool = spool
        self._ledger = ledger
        self._readers = threading.Semaphore(2)  # a header's memory is bounded, and so is their sum

    def take(
        self, pieces: Iterable[bytes | memoryview], caller: Caller, limits: Limits
    ) -> str | None:
        """Keep an object, given as the pieces of a DICOM file.

        Returns the UID of the series that it waits for, or None if it can be planned at once.
        """
        incoming = self._spool.new_incoming()
        with ExitStack() as undo:
            undo.callback(incoming.unlink, missing_ok=True)
            with _on_disk():
                file = undo.enter_context(incoming.open("xb", buffering=0))
            for piece in self._within(limits, pieces):
                with _on_disk():
                    if file.write(piece) != len(piece):
                        raise NoRoomError("the disk is full")
            with _on_disk():
                file.close()
                path = self._spool.keep(incoming)
                undo.callback(self._spool.delete, [path])
                awaited = self._enter(path, caller)
            undo.pop_all()
        return awaited

    def adopt_strays(self) -> None:
        """Enter the images that the ledger doesn't know, as after its loss or a restore."""
        strays = self._spool.listing("images") - self._ledger.arrivals.paths()
        for path in sorted(strays, key=lambda path: (self._spool.root / path).stat().st_mtime):
            self._enter(path, None)
        if strays:
            log.warning("entered %d image(s) that the ledger did not know", len(strays))

    def _within(
        self, limits: Limits, pieces: Iterable[bytes | memoryview]
    ) -> Iterator[bytes | memoryview]:
        size = next_check = 0
        for piece in pieces:
            if size >= next_check:
                next_check = size + DISK_CHECK_BYTES
                if self._spool.free_mb() < limits.free_disk_mb:
                    raise NoRoomError(f"less than {limits.free_disk_mb} MB of disk is free")
            if (size := size + len(piece)) > limits.object_mb << 20:
                raise TooLargeError(f"an object is past the limit of {limits.object_mb} MB")
            yield piece

    def _enter(self, path: str, caller: Caller | None) -> str | None:
        file = self._spool.root / path
        titles = (caller.calling_ae, caller.called_ae) if caller else ("", "")
        try:
            with self._readers:
                instance = read_instance(file)
        except UnreadableError:
            # Kept all the same: alone in its batch, it becomes a failed job that says why.
            sop_uid, series_uid, study_uid, at_once = path, "", "", True
        else:
            sop_uid, series_uid = instance.sop_uid, instance.series_uid
            study_uid, at_once = instance.header.text("StudyInstanceUID"), instance.starts_at_once
            if caller is None:
                titles = (
                    instance.meta.text("SendingApplicationEntityTitle"),
                    instance.meta.text("ReceivingApplicationEntityTitle"),
                )
        arrival = Arrival(sop_uid, path, *titles, received=file.stat().st_mtime)
        self._ledger.arrivals.add(
            arrival, series_uid=series_uid, study_uid=study_uid, at_once=at_once
        )
        return None if at_once else series_uid


@contextmanager
def _on_disk() -> Iterator[None]:
    """Tell the disk's errors from the socket's, which are OSErrors too."""
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        raise NoRoomError(f"cannot write: {getattr(error, 'strerror', error)}") from error
