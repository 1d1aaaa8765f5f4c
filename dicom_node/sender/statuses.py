"""What a storage status means, from C-STORE (PS3.4 B.2.3) or STOW-RS (PS3.18 annex I).

A peer's own comment is never passed on, as it may name the patient.
"""

from pydicom.uid import UID
from pynetdicom.status import STORAGE_SERVICE_CLASS_STATUS, code_to_category

from dicom_node.sender.errors import ClassRefusedError, PeerError

DUPLICATE = 0x0111
# The class or the transfer syntax is not supported (DCMTK once said so with A800), or the object
# does not match its class.
FINAL_REFUSALS = frozenset({0x0122, 0xC122, *range(0xA800, 0xAA00)})


def stored_with(status: int, sop_class: UID) -> str:
    """Return the note to record for a storage status.

    Raises PeerError if the object was not stored.
    """
    if status == 0:
        return ""
    if status == DUPLICATE:  # one UID is one sequence of bytes, so the peer has this very object
        return "already held"
    if code_to_category(status) == "Warning":
        return f"with warning {_named(status)}"
    raise failure(status, sop_class)


def failure(status: int, sop_class: UID) -> PeerError:
    if status in FINAL_REFUSALS:
        return ClassRefusedError(f"the peer does not take {sop_class.name}: {_named(status)}")
    return PeerError(f"it answered {sop_class.name} with failure {_named(status)}")


def _named(status: int) -> str:
    _, meaning = STORAGE_SERVICE_CLASS_STATUS.get(status, ("", ""))
    return f"0x{status:04X}{meaning and f', {meaning}'}"
