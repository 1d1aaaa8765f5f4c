"""The first bytes of a data set, which tell the series of an object that never arrives whole."""

import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pydicom.uid import UID

from dicom_node.planning.identity import study_key
from dicom_node.reader.decoding import MALFORMED
from dicom_node.reader.files import META_GROUP, PREAMBLE_BYTES, transfer_syntax
from dicom_node.reader.header import Header
from dicom_node.reader.instance import PHOTOGRAPHIC_MODALITIES, SECTIONAL_MODALITIES

KEPT_BYTES = 1 << 18
SERIES_INSTANCE_UID = 0x0020000E


class Miss(NamedTuple):
    """An object that was begun and not kept. Its series is empty if too little of it came."""

    sop_uid: str
    series_uid: str
    study: str
    calling_ae: str
    sop_class: str
    is_photograph: bool = False


class PartialObject:
    """The start of an object that is being received, or that broke off."""

    def __init__(self, syntax: str, start: bytes = b"") -> None:
        self._syntax = UID(syntax)
        self._bytes = start

    def watch(self, pieces: Iterator[memoryview]) -> Iterator[memoryview]:
        for piece in pieces:
            self._bytes += piece[: KEPT_BYTES - len(self._bytes)]
            yield piece

    def series_uid(self) -> str:
        return self.as_miss("", "", "").series_uid

    def as_miss(self, sop_uid: str, calling_ae: str, sop_class: str) -> Miss:
        try:
            data = self._bytes
            if self._syntax.is_deflated:
                data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, KEPT_BYTES)
            header = Header.read(
                data,
                until=lambda tag: tag > SERIES_INSTANCE_UID,
                little_endian=self._syntax.is_little_endian,
            )
        except (*MALFORMED, zlib.error):
            return Miss(sop_uid, "", "", calling_ae, sop_class)
        is_cut = header.index.end >= len(data)  # perhaps in the middle of the UID
        series_uid = "" if is_cut else header.text(SERIES_INSTANCE_UID)
        modality = header.text("Modality").upper()
        study = study_key(header) if series_uid and modality in SECTIONAL_MODALITIES else ""
        is_photograph = modality in PHOTOGRAPHIC_MODALITIES
        return Miss(sop_uid, series_uid, study, calling_ae, sop_class, is_photograph)


def miss_in(file: Path) -> Miss | None:
    """Read which object a broken or unfinished file was meant to be."""
    with file.open("rb") as stream:
        data = stream.read(KEPT_BYTES)
    try:
        meta = Header.read(data, PREAMBLE_BYTES + 4, until=lambda tag: tag >> 16 != META_GROUP)
    except MALFORMED:
        return None
    if not (sop_uid := meta.text("MediaStorageSOPInstanceUID")):
        return None
    partial_object = PartialObject(transfer_syntax(meta), data[meta.index.end :])
    about = map(meta.text, ("SendingApplicationEntityTitle", "MediaStorageSOPClassUID"))
    return partial_object.as_miss(sop_uid, *about)
