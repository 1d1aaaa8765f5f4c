"""The first bytes of a data set, which tell the series of an object that never arrives whole."""

from collections.abc import Iterator
from io import BytesIO

from pydicom.filereader import read_dataset
from pydicom.uid import UID

from dicom_node.planning.header import MALFORMED, text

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
            header = read_dataset(
                BytesIO(self._bytes),
                self._syntax.is_implicit_VR,
                self._syntax.is_little_endian,
                stop_when=lambda tag, *_: tag > SERIES_INSTANCE_UID,
            )
        except MALFORMED:
            return ""
        return text(header, SERIES_INSTANCE_UID)
