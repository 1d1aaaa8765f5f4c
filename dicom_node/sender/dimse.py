"""A DICOM peer as a destination."""

from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pydicom import dcmread
from pydicom.uid import UID, ExplicitVRLittleEndian
from pynetdicom import Association, _config
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from dicom_node.config.peer import Peer
from dicom_node.config.schema import Config
from dicom_node.sender.associate import associate
from dicom_node.sender.errors import ClassRefusedError, PeerError, UnreachableError
from dicom_node.sender.statuses import stored_with

BROKE_OFF = "the peer aborted, or did not answer in time"
END_SECONDS = 5

_config.STORE_SEND_CHUNKED_DATASET = True  # a file is then sent as it is, without being parsed


@contextmanager
def connect(
    config: Config, peer: Peer, sop_classes: Collection[str]
) -> Iterator[Callable[[Path, UID], str]]:
    """Yield a function that stores one object and returns the peer's warning, if any."""
    with ExitStack() as opened:
        association = opened.enter_context(associate(config, peer, sop_classes))

        def store(file: Path, sop_class: UID) -> str:
            nonlocal association
            if association.accepted_contexts and not association.is_established:
                # Some peers abort at an object that they dislike, or end after each one.
                association = opened.enter_context(associate(config, peer, sop_classes))
            return _store(association, file, sop_class)

        yield store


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


def _store(association: Association, file: Path, sop_class: UID) -> str:
    accepted = association.accepted_contexts
    syntaxes = {each.transfer_syntax[0] for each in accepted if each.abstract_syntax == sop_class}
    if not syntaxes:
        raise ClassRefusedError(f"the peer does not take {sop_class.name}")
    stored = file if ExplicitVRLittleEndian in syntaxes else dcmread(file)  # which is converted
    try:
        status = association.send_c_store(stored).get("Status")
    except RuntimeError:  # the association has ended
        raise PeerError(BROKE_OFF) from None
    if status is None:
        association.join(END_SECONDS)  # until its thread has ended, it still seems established
        raise PeerError(BROKE_OFF)
    return stored_with(status, sop_class)
