"""Whether a stack meets a route's conditions, and if not, which one it misses."""

import re
from collections.abc import Sequence

from pydicom.datadict import dictionary_has_tag, dictionary_VR

from dicom_node.planning.conditions import Condition
from dicom_node.planning.routes import Route, tag_path
from dicom_node.reader.frame import Frame
from dicom_node.reader.stack import Stack

PATIENT_GROUP = 0x0010
IMPERSONAL_VRS = frozenset({"CS", "DS", "IS", "US", "SS", "UL", "SL", "FL", "FD"})


def mismatch(route: Route, stack: Stack, calling_ae: str, called_ae: str) -> str | None:
    """The first condition that the stack's first frame misses, in words that name no patient."""
    frame = stack.first
    for attribute, condition in route.match.items():
        path = tag_path(attribute)
        if not condition.holds(values := _values(frame, path)):
            if path[0] >> 16 == PATIENT_GROUP:
                return f"{attribute} does not match"
            if dictionary_has_tag(path[-1]) and dictionary_VR(path[-1]) in IMPERSONAL_VRS:
                return _comparison(attribute, values, condition)
            return f"{attribute} should be {condition}"
    for name, wanted, actual in (
        ("the calling AE title", route.calling_ae, calling_ae),
        ("the called AE title", route.called_ae, called_ae),
        ("the number of frames", route.frames, str(len(stack.frames))),
    ):
        if wanted and not wanted.holds([actual]):
            return _comparison(name, [actual], wanted)
    return None


def _values(frame: Frame, path: Sequence[int]) -> list[str]:
    holders = [frame.holder(path[0])]
    for tag in path[:-1]:
        holders = [item for holder in holders for item in holder.items(tag)]
    return [value for holder in holders for value in holder.texts(path[-1])]


def _comparison(name: str, values: Sequence[str], condition: Condition) -> str:
    shown = re.sub(r"[^\w .\\+-]", "?", "\\".join(values)[:64], flags=re.ASCII)
    return f"{name} is {shown or 'empty'} and should be {condition}"
