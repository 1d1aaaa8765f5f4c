"""A stand-in PACS: it sends images to a node, and keeps what it is sent."""

import socket
from collections.abc import Sequence
from typing import Self

from pydicom import Dataset
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import AE, AllStoragePresentationContexts, evt
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from dicom_node.sender.associate import keep_answers

LOOPBACK = "127.0.0.1"
TITLE = "PACS"


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return probe.getsockname()[1]


class StandInPacs:
    """A context manager that listens on `port`."""

    def __init__(self, port: int) -> None:
        self.port = port
        self.received: list[Dataset] = []
        self.ae = AE(TITLE)
        self.ae.maximum_pdu_size = 0
        self.ae.add_supported_context(Verification)
        for context in AllStoragePresentationContexts:
            syntaxes = [ExplicitVRLittleEndian, ImplicitVRLittleEndian]
            self.ae.add_supported_context(str(context.abstract_syntax), syntaxes)

    def __enter__(self) -> Self:
        handlers: list[evt.EventHandlerType] = [(evt.EVT_C_STORE, self.store)]
        self.ae.start_server((LOOPBACK, self.port), block=False, evt_handlers=handlers)
        return self

    def __exit__(self, *_: object) -> None:
        self.ae.shutdown()

    def store(self, event: evt.Event) -> int:
        event.dataset.file_meta = event.file_meta
        self.received.append(event.dataset)
        return 0


def send(
    datasets: Sequence[Dataset], port: int, *, calling: str = TITLE, called: str = "ADAPTSEG"
) -> list[int | None]:
    """C-STORE on one association. Returns each status, or None where there was no answer."""
    ae = AE(calling)
    for pair in {(each.SOPClassUID, each.file_meta.TransferSyntaxUID) for each in datasets}:
        ae.add_requested_context(*pair)
    association = keep_answers(ae.associate(LOOPBACK, port, ae_title=called))
    statuses = [
        association.send_c_store(each).get("Status") if association.is_established else None
        for each in datasets
    ]
    association.release()
    return statuses
