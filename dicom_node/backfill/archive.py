"""A peer as a Study Root query and retrieve provider (PS3.4 annex C)."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydicom import Dataset
from pydicom.uid import UID
from pynetdicom import Association

from dicom_node.backfill.query import Query, Study
from dicom_node.config.schema import Config
from dicom_node.errors import ConfigError, NodeError
from dicom_node.sender.associate import associate
from dicom_node.sender.errors import PeerError

FIND = UID("1.2.840.10008.5.1.4.1.2.2.1")
MOVE = UID("1.2.840.10008.5.1.4.1.2.2.2")
PENDING, UNKNOWN_DESTINATION = (0xFF00, 0xFF01), 0xA801
LOW_PRIORITY = 2
MOVE_SECONDS = 1800  # a peer need say nothing until it has sent the whole study


class Archive:
    def __init__(self, config: Config, name: str) -> None:
        able = [each for each, peer in config.peers.items() if peer.port]
        if name not in able:
            raise ConfigError(
                f"{name!r} is not a DICOM peer with a port; those are: {', '.join(able) or 'none'}"
            )
        self.name = name
        self._config = config

    def find(self, query: Query, *, limit: int) -> list[Study]:
        """The newest first."""
        studies: dict[str, Study] = {}
        with self._associated(FIND) as association:
            request = query.identifier()
            for status, answer in association.send_c_find(request, FIND, priority=LOW_PRIORITY):
                if status.get("Status") not in (0, *PENDING):
                    raise PeerError(self._explained("C-FIND", status))
                if answer and (study := query.study(answer)):
                    studies[study.uid] = study
                if len(studies) > limit:
                    raise NodeError(f"over {limit} studies match: ask for fewer, or raise --limit")
        return sorted(studies.values(), key=lambda study: study.date, reverse=True)

    def move(self, study: Study) -> int:
        """Have the peer send a study to the node. Returns how many objects it sent."""
        request, title = Dataset(), self._config.node.ae_title
        request.QueryRetrieveLevel, request.StudyInstanceUID = "STUDY", study.uid
        with self._associated(MOVE) as association:
            association.dimse_timeout = association.network_timeout = MOVE_SECONDS
            answers = association.send_c_move(request, title, MOVE, priority=LOW_PRIORITY)
            *_, (status, _) = answers
        sent = sum(status.get(f"NumberOf{k}Suboperations") or 0 for k in ("Completed", "Warning"))
        if lost := status.get("NumberOfFailedSuboperations"):
            raise PeerError(
                f"{self.name} could not send {lost} of {sent + lost} objects: check its address "
                f"for {title}, and the node's refused callers"
            )
        if status.get("Status") != 0:
            raise PeerError(self._explained("C-MOVE", status))
        return sent

    @contextmanager
    def _associated(self, sop_class: UID) -> Iterator[Association]:
        with associate(self._config, self._config.peers[self.name], [sop_class]) as association:
            if not association.is_established:
                raise PeerError(f"{self.name} does not offer us {sop_class.name}")
            try:
                yield association
            except (NodeError, KeyboardInterrupt):
                association.abort()  # a release would wait for the rest of the answers
                raise

    def _explained(self, service: str, status: Dataset) -> str:
        """The peer's own comment is left out, as it may name the patient."""
        node = self._config.node
        remedy = f"it must know {node.ae_title}, at port {node.port}, and let it query and retrieve"
        if (code := status.get("Status")) is None:
            return f"{self.name} aborted the {service}, or did not answer in time: {remedy}"
        if code == UNKNOWN_DESTINATION:
            return f"{self.name} does not know where {node.ae_title} is: {remedy}"
        return f"{self.name} answered the {service} with status 0x{code:04X}: {remedy}"
