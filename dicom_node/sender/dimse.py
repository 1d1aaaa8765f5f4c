"""A DICOM peer as a destination."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from pydicom import Dataset
from pynetdicom import Association
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.status import STORAGE_SERVICE_CLASS_STATUS, code_to_category

from dicom_node.config.peer import Peer
from dicom_node.config.schema import Config
from dicom_node.sender.associate import associate
from dicom_node.sender.errors import ClassRefusedError, PeerError, UnreachableError

BROKE_OFF = "the peer aborted, or did not answer in time"


@contextmanager
def connect(
    config: Config, peer: Peer, sop_classes: Iterable[str]
) -> Iterator[Callable[[Dataset], str]]:
    """Gives a function that stores one object and returns the peer's warning, if any."""
    with associate(config, peer, sop_classes) as association:
        yield partial(_store, association)


def echo(config: Config, peer: Peer) -> None:
    with associate(config, peer, [Verification]) as association:
        if not association.is_established:
            raise ClassRefusedError("the peer answers, but refuses C-ECHO from us")
        if (status := association.send_c_echo().get("Status")) is None:
            raise UnreachableError(
                f"the peer aborted the C-ECHO: our title, {config.node.ae_title}, "
                "may be unknown there"
            )
        if status != 0:
            raise PeerError(f"the peer answered the C-ECHO with status 0x{status:04X}")


def _store(association: Association, dataset: Dataset) -> str:
    if all(c.abstract_syntax != dataset.SOPClassUID for c in association.accepted_contexts):
        raise ClassRefusedError(f"the peer does not take {dataset.SOPClassUID.name}")
    try:
        status = association.send_c_store(dataset).get("Status")
    except RuntimeError:  # the association has ended
        raise PeerError(BROKE_OFF) from None
    if status is None:
        raise PeerError(BROKE_OFF)
    if status == 0:
        return ""
    # The peer's own comment is left out, as it may name the patient.
    meaning = STORAGE_SERVICE_CLASS_STATUS.get(status, ("", "unknown"))[1]
    if code_to_category(status) == "Warning":  # PS3.4 B.2.3: stored all the same
        return f"with warning 0x{status:04X}, {meaning}"
    raise PeerError(f"it answered {dataset.SOPClassUID.name} with status 0x{status:04X}, {meaning}")
