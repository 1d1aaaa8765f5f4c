"""From bytes on the wire to a durable file that the ledger knows."""

import logging
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from dicom_node.config.schema import Limits
from dicom_node.ledger import Ledger
from dicom_node.ledger.arrivals import Arrival
from dicom_node.ledger.batches import Wait
from dicom_node.planning.identity import details_key, study_key
from dicom_node.reader.errors import UnreadableError
from dicom_node.reader.instance import Instance, read_instance
from dicom_node.receiver.misses import Misses
from dicom_node.receiver.negotiation import Caller
from dicom_node.receiver.partial_object import miss_in
from dicom_node.spool.folder import Spool

log = logging.getLogger(__name__)

DISK_CHECK_BYTES = 16 << 20


class NoRoomError(Exception):
    """The object cannot be kept now. The sender should try again later."""


class TooLargeError(Exception):
    """The object is past the size limit."""


class Intake:
    """Writes each received object to the spool, and enters it in the ledger."""

    def __init__(self, spool: Spool, ledger: Ledger) -> None:
        self._spool = spool
        self._ledger = ledger
        self.misses = Misses(spool, ledger)
        self._readers = threading.Semaphore(2)  # a header's memory is bounded, and so is their sum

    def take(
        self, pieces: Iterable[bytes | memoryview], caller: Caller, limits: Limits
    ) -> tuple[str, Wait]:
        """Keep an object, given as the pieces of a DICOM file.

        Returns the UID of its series, and what that must wait for before it is planned.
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
                entered = self._enter(path, caller)
            undo.pop_all()
        return entered

    def enter_unknown_images(self) -> None:
        """Enter the images that the ledger doesn't know, as after its loss or a restore."""
        unknown = self._spool.listing("images") - self._ledger.arrivals.paths()
        for path in sorted(unknown, key=self._spool.arrival_order):
            self._enter(path, None)
        if unknown:
            log.warning("entered %d image(s) that the ledger did not know", len(unknown))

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

    def _enter(self, path: str, caller: Caller | None) -> tuple[str, Wait]:
        file, add = self._spool.root / path, self._ledger.arrivals.add
        titles = (caller.calling_ae, caller.called_ae) if caller else ("", "")
        received = self._ledger.now() if caller else file.stat().st_mtime
        try:
            with self._readers:
                instance = read_instance(file)
        except UnreadableError:
            # Kept all the same: alone in its batch, it becomes a failed job that says why.
            if (miss := miss_in(file)) and miss.series_uid:
                self.misses.note(miss)
            arrival = Arrival(path, path, *titles, received)
            add(arrival, series_uid="", study_uid="", study="", wait=Wait.NOTHING)
            return "", Wait.NOTHING
        if caller is None:
            titles = (
                instance.meta.text("SendingApplicationEntityTitle"),
                instance.meta.text("ReceivingApplicationEntityTitle"),
            )
        is_slice, wait = not instance.is_whole, _wait(instance)
        add(
            Arrival(instance.sop_uid, path, *titles, received, is_slice, details_key(instance)),
            series_uid=instance.series_uid,
            study_uid=instance.header.text("StudyInstanceUID"),
            study=study_key(instance.header),
            wait=wait,
        )
        return instance.series_uid, wait


def _wait(instance: Instance) -> Wait:
    """Say what an object's batch must wait for.

    A volume in one object waits a moment, as it may be the first of a time series.
    """
    if not instance.is_whole:
        return Wait.QUIET
    return Wait.PAUSE if instance.is_sectional and not instance.is_result else Wait.NOTHING


@contextmanager
def _on_disk() -> Iterator[None]:
    """Turn the disk's errors into NoRoomError, to tell them from the socket's OSErrors."""
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        raise NoRoomError(f"cannot write: {getattr(error, 'strerror', error)}") from error
