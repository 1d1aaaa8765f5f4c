"""A peer as a Study Root query and retrieve provider (PS3.4 annex C)."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager

from pydicom import Dataset
from pydicom.uid import UID
from pynetdicom import Association
from pynetdicom.dsutils import encode

from dicom_node.backfill.query import Study
from dicom_node.config.schema import Config
from dicom_node.errors import ConfigError
from dicom_node.logs import printable
from dicom_node.reader.header import Header
from dicom_node.sender.associate import associate
from dicom_node.sender.errors import PeerError

FIND = UID("1.2.840.10008.5.1.4.1.2.2.1")
MOVE = UID("1.2.840.10008.5.1.4.1.2.2.2")
UNKNOWN_DESTINATION, SOME_WARNED = 0xA801, 0xB000
STOPPED_SHORT = (0xFE00, 0xB001, 0xA700)  # cancelled, at a limit, or out of resources
LOW_PRIORITY = 2
MOVE_SECONDS = 1800  # a peer need say nothing until it has sent the whole study


class StoppedShortError(PeerError):
    """The peer ended a query before it had given every match."""


class Archive:
    def __init__(self, config: Config, name: str) -> None:
        able = [each for each, peer in config.peers.items() if peer.port]
        if name not in able:
            raise ConfigError(
                f"{name!r} is not a DICOM peer with a port; those are: {', '.join(able) or 'none'}"
            )
        self.name = name
        self._config = config

    def find(self, request: Dataset) -> Generator[Header, None, None]:
        """The answers to a C-FIND as they come. Closing it aborts the query."""
        has_answered = False
        with self._associated(FIND) as association:
            for status, answer in association.send_c_find(request, FIND, priority=LOW_PRIORITY):
                code = status.get("Status")
                if answer:
                    has_answered = True
                    yield _as_header(answer)
        if code in STOPPED_SHORT or (code and has_answered):
            raise StoppedShortError(
                f"{self.name} broke off a query with status 0x{code:04X}: it may be busy, "
                "or find too many matches"
            )
        if code != 0:
            raise PeerError(self._explained("C-FIND", status))

    def modalities(self, study_uid: str) -> tuple[str, ...]:
        """Ask for the modalities of a study's series."""
        request = _request("SERIES", StudyInstanceUID=study_uid, SeriesInstanceUID="", Modality="")
        answers = self.find(request)
        ours = (each for each in answers if each.text("StudyInstanceUID") in (study_uid, ""))
        return tuple(sorted({printable(each.text("Modality")).upper() for each in ours} - {""}))

    def move(self, study: Study) -> int:
        """Have the peer send a study to the node. Returns how many objects it sent."""
        return self._move(_request("STUDY", StudyInstanceUID=study.uid))

    def move_series(self, study_uid: str, series_uid: str) -> int:
        """Have the peer send one series to the node. Returns how many objects it sent."""
        return self._move(
            _request("SERIES", StudyInstanceUID=study_uid, SeriesInstanceUID=series_uid)
        )

    def _move(self, request: Dataset) -> int:
        title, status = self._config.node.ae_title, Dataset()
        with self._associated(MOVE) as association:
            association.dimse_timeout = association.network_timeout = MOVE_SECONDS
            for answer, _ in association.send_c_move(request, title, MOVE, priority=LOW_PRIORITY):
                status.pop("Status", None)
                status.update(answer)  # the last answer need not repeat the counts
        sent = sum(status.get(f"NumberOf{k}Suboperations") or 0 for k in ("Completed", "Warning"))
        if lost := status.get("NumberOfFailedSuboperations"):
            raise PeerError(
                f"{self.name} could not send {lost} of {sent + lost} objects: check its address "
                f"for {title}, and the node's refused callers"
            )
        if (code := status.get("Status")) != 0 and not (code == SOME_WARNED and lost == 0):
            raise PeerError(self._explained("C-MOVE", status))
        if not sent and "NumberOfCompletedSuboperations" in status:
            raise PeerError(f"{self.name} sent nothing: it may no longer hold the images")
        return sent

    @contextmanager
    def _associated(self, sop_class: UID) -> Iterator[Association]:
        with associate(self._config, self._config.peers[self.name], [sop_class]) as association:
            if not association.is_established:
                raise PeerError(f"{self.name} does not offer us {sop_class.name}")
            try:
                yield association
            except (GeneratorExit, KeyboardInterrupt):
                association.abort()  # a release would wait for the rest of the answers
                raise

    def _explained(self, service: str, status: Dataset) -> str:
        """Explain a failure. The peer's own comment is left out, as it may name the patient."""
        node = self._config.node
        remedy = f"it must know {node.ae_title}, at port {node.port}, and let it query and retrieve"
        if (code := status.get("Status")) is None:
            return f"{self.name} aborted the {service}, or did not answer in time: {remedy}"
        if code == UNKNOWN_DESTINATION:
            return f"{self.name} does not know where {node.ae_title} is: {remedy}"
        return f"{self.name} answered the {service} with status 0x{code:04X}: {remedy}"


def _request(level: str, **keys: str) -> Dataset:
    request = Dataset()
    for keyword, value in {"QueryRetrieveLevel": level, **keys}.items():
        setattr(request, keyword, value)
    return request


def _as_header(answer: Dataset) -> Header:
    """Read a peer's answer as a file's header is read, since it may be as carelessly written."""
    encoded = encode(answer, bool(answer.original_encoding[0]), is_little_endian=True)
    return Header.read(encoded or b"", until=lambda _: False)
