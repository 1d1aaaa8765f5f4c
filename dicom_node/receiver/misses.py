"""Entering what a sender began and the node did not get, even while the ledger can't be written."""

import base64
from contextlib import suppress

from dicom_node.ledger import Ledger
from dicom_node.process.loop import DISK_ERRORS
from dicom_node.reader.errors import UnreadableError
from dicom_node.reader.instance import read_instance
from dicom_node.receiver.partial_object import Miss, miss_in
from dicom_node.spool.folder import Spool
from dicom_node.spool.open_series import OpenSeries

NOTE = ".missed"


class Misses:
    def __init__(self, spool: Spool, ledger: Ledger) -> None:
        self._root = spool.root
        self._incoming = spool.incoming
        self._arrivals = ledger.arrivals

    def note(self, miss: Miss) -> str | None:
        """Note a missed object, and return the UID of its series if that can be told.

        A photograph is not noted, since no other image depends on it.
        """
        if miss.is_photograph:
            return None
        if series_uid := miss.series_uid or self._likely_series(miss):
            self._enter(miss.sop_uid, series_uid, miss.study)
        return series_uid

    def note_interruption(self, series_uid: str) -> None:
        self._enter("", series_uid)

    def new_mark(self) -> OpenSeries:
        """Make the marker by which an association counts as interrupted if the node is killed."""
        return OpenSeries(self._incoming)

    def enter_notes(self) -> None:
        """Enter what a full disk kept out of the ledger. Nothing may be planned before this."""
        for note in self._incoming.glob(f"*{NOTE}"):
            study, sop_uid, series_uid = base64.urlsafe_b64decode(note.stem).decode().split("\0", 2)
            self._write(sop_uid, series_uid, study)
            note.unlink()

    def clear_incoming(self) -> None:
        """When the node starts, note and delete the objects that were only half received."""
        self.enter_notes()
        for partial in self._incoming.iterdir():
            if partial.suffix != NOTE:
                if miss := miss_in(partial):
                    self.note(miss)
                partial.unlink()

    def _likely_series(self, miss: Miss) -> str | None:
        """The series that its sender was last sending, if that holds objects of its class."""
        for series_uid, path in self._arrivals.last_slice_from(miss.calling_ae):
            with suppress(UnreadableError):
                if read_instance(self._root / path).sop_class == miss.sop_class:
                    return series_uid
        return None

    def _enter(self, sop_uid: str, series_uid: str, study: str = "") -> None:
        """Write a miss to the ledger.

        If the disk is full, put it in the name of an empty file instead, which needs no room.
        """
        try:
            self._write(sop_uid, series_uid, study)
        except DISK_ERRORS:
            name = base64.urlsafe_b64encode(f"{study}\0{sop_uid}\0{series_uid}".encode()).decode()
            with suppress(OSError):
                (self._incoming / f"{name}{NOTE}").touch()

    def _write(self, sop_uid: str, series_uid: str, study: str = "") -> None:
        if sop_uid:
            self._arrivals.miss(sop_uid, series_uid, study)
        else:
            self._arrivals.interrupt(series_uid)
