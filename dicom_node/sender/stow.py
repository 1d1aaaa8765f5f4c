"""A DICOMweb server as a destination (STOW-RS, PS3.18 section 10.5).

It is one POST, made with requests: dicomweb-client uses a fixed multipart boundary, which a
header's text could contain, and takes some partial failures for success.
"""

import secrets
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from pydicom.filereader import read_file_meta_info
from pydicom.uid import UID
from requests import Response

from dicom_node.config.peer import Peer
from dicom_node.config.schema import Config
from dicom_node.sender.errors import PeerError, UnreachableError
from dicom_node.sender.http import Server
from dicom_node.sender.metadata import code, data_sets, text, values
from dicom_node.sender.statuses import DUPLICATE, failure, stored_with

FAILURES = ("FailedSOPSequence", "OtherFailuresSequence")
ALREADY_HELD = (DUPLICATE, 0xB00E)  # the second is the Azure DICOM service's, 45070


@contextmanager
def connect(
    config: Config, peer: Peer, sop_classes: Collection[str]
) -> Iterator[Callable[[Path, UID], str]]:
    """Yield a function that stores one object and returns the server's warning, if any."""
    with Server(peer, config.limits.stall_seconds) as server:
        yield partial(_store, server)


def echo(config: Config, peer: Peer) -> None:
    with Server(peer, config.limits.stall_seconds) as server:
        _echo(server)


def _echo(server: Server) -> None:
    """DICOMweb has no echo: search for a study that cannot exist."""
    response = server.search("studies", StudyInstanceUID="2.25.0")
    if not response.ok:
        raise PeerError(f"the server is there, but answers a search with {response.status_code}")
    if response.status_code != 204 and "dicom" not in response.headers.get("Content-Type", ""):
        raise UnreachableError("the url is not a DICOMweb root: it answers, but not in DICOM JSON")


def _store(server: Server, file: Path, sop_class: UID) -> str:
    """Store one object.

    It counts as stored only once the server has listed it, since no HTTP status proves that.
    """
    response, sop_uid = _post(server, file), read_file_meta_info(file).MediaStorageSOPInstanceUID
    answer = data_sets(response.content) or []
    stored = _items(answer, "ReferencedSOPSequence", about=[sop_uid])
    # It is the only object sent, so a failure need not name it.
    failed = [item for name in FAILURES for item in _items(answer, name, about=[sop_uid, ""])]
    failed += [item for item in stored if text(item, "FailureReason")]
    if response.ok and stored and not failed:
        warning = code(stored[0], "WarningReason")
        return f"with warning 0x{warning:04X}" if warning else ""
    reason = code(failed[0], "FailureReason") if failed else 0
    if reason in ALREADY_HELD:
        return stored_with(DUPLICATE, sop_class)
    if (response.ok or response.status_code == 409) and _holds(server, sop_uid):
        return stored_with(DUPLICATE, sop_class) if failed else ""
    if reason:
        raise failure(reason, sop_class)
    raise PeerError(f"it did not confirm storing {sop_class.name} (HTTP {response.status_code})")


def _post(server: Server, file: Path) -> Response:
    boundary = secrets.token_hex(16)
    opening = f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n".encode()
    body = opening + file.read_bytes() + f"\r\n--{boundary}--\r\n".encode()
    kind = f'multipart/related; type="application/dicom"; boundary={boundary}'
    try:
        return server.store(body, kind)
    except UnreachableError as error:
        try:
            _echo(server)
        except PeerError:
            raise error from None
        raise PeerError(str(error)) from None  # it is there, so other objects may get through


def _items(answer: list[object], sequence: str, *, about: Collection[str]) -> list[object]:
    items = (item for dataset in answer for item in values(dataset, sequence))
    return [item for item in items if text(item, "ReferencedSOPInstanceUID") in about]


def _holds(server: Server, sop_uid: str) -> bool:
    """Whether a search finds the object. A server that only stores will refuse to say."""
    try:
        response = server.search("instances", SOPInstanceUID=sop_uid)
    except UnreachableError:
        return False
    found = data_sets(response.content) or []
    return response.ok and any(text(each, "SOPInstanceUID") == sop_uid for each in found)
