"""From the bytes of one value to text, by pydicom. The slices of a series share most of theirs."""

import struct
from functools import lru_cache

from pydicom import config
from pydicom.charset import convert_encodings
from pydicom.datadict import dictionary_VR, private_dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.multival import MultiValue
from pydicom.sequence import Sequence
from pydicom.tag import BaseTag
from pydicom.values import convert_string, convert_value

from dicom_node.reader.limits import MAX_VALUES

# pydicom's complaints about invalid values quote them, which would put patient data in the logs.
config.settings.reading_validation_mode = config.IGNORE

# pydicom has no one exception for malformed input.
MALFORMED = (
    AttributeError,
    BytesLengthException,
    EOFError,
    InvalidDicomError,
    LookupError,
    NotImplementedError,
    OSError,
    OverflowError,
    RecursionError,
    StopIteration,
    TypeError,
    ValueError,
    struct.error,
)


@lru_cache(maxsize=1024)
def decoded(
    value: bytes, vr: str, encodings: tuple[str, ...], little_endian: bool
) -> tuple[str, ...]:
    """Each of the values, without padding; none if they are malformed or too many."""
    if vr == "SQ" or value.count(b"\\") >= MAX_VALUES:
        return ()
    element = RawDataElement(BaseTag(0), vr, len(value), value, 0, False, little_endian)
    try:
        found = convert_value(vr, element, list(encodings))
    except MALFORMED:
        return ()
    if found is None or found == "" or isinstance(found, Sequence):
        return ()
    if isinstance(found, bytes):
        found = found.decode("latin-1").split("\\")
    values = found if isinstance(found, MultiValue | list) else [found]
    return tuple(str(each).strip(" \0") for each in values)


@lru_cache(maxsize=64)
def encodings(specific_character_set: bytes) -> tuple[str, ...]:
    return tuple(convert_encodings(convert_string(specific_character_set, True)))


@lru_cache(maxsize=1024)
def implied_vr(tag: int, creator: str) -> str:
    """The dictionary's VR for an element that states none. `creator` is a private one's."""
    try:
        return private_dictionary_VR(tag, creator) if creator else dictionary_VR(tag)
    except KeyError:
        return "UN" if tag & 0xFFFF else "UL"  # a group's length
