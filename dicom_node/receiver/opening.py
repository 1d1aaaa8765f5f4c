"""The first bytes of a data set, which tell the series of an object that never arrives whole."""

from collections.abc import Iterator

from pydicom.uid import UID

from dicom_node.reader.decoding import MALFORMED
from dicom_node.reader.header import Header

KEPT_BYTES = 1 << 16
SERIES_INSTANCE_UID = 0x0020000E


class Opening:
    def __init__(self, syntax: str) -> None:
        self._syntax = UID(syntax)
        self._bytes = b""

    def watch(self, pieces: Iterator[memoryview]) -> Iterator[memoryview]:
        for piece in pieces:
            self._bytes += piece[: KEPT_BYTES - len(self._bytes)]
            yield piece

    def series_uid(self) -> str:
        """Empty if these bytes don't hold it."""
        if self._syntax.is_deflated:
            return ""
        try:
            header = Header.read(
                self._bytes,
                until=lambda tag: tag > SERIES_INSTANCE_UID,
                little_endian=self._syntax.is_little_endian,
            )
        except MALFORMED:
            return ""
        return header.text(SERIES_INSTANCE_UID)
