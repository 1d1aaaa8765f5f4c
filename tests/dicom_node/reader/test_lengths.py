"""Lengths that are wrong, as after a careless anonymiser or a damaged disk."""

import struct
from io import BytesIO

import pytest
from pydicom.filereader import read_dataset

from dicom_node.reader.header import Header, tag_of
from dicom_node.reader.parser import ITEM, ITEM_END, SEQUENCE_END, UNDEFINED_LENGTH
from tests.dicom_node.reader.test_header import assert_alike


def element(attribute, value=b"", *, length=None):
    """In Implicit VR. `length` is what it claims."""
    tag = tag_of(attribute)
    return struct.pack("<HHI", tag >> 16, tag & 0xFFFF, length or len(value)) + value


def delimited(attribute, value=b""):
    end = ITEM_END if attribute == ITEM else SEQUENCE_END
    return element(attribute, value + element(end), length=UNDEFINED_LENGTH)


def read(*elements):
    return Header.read(b"".join(elements), until=lambda _: False)


MODALITY, NAME = element("Modality", b"MR"), element("PatientName", b"Doe^Jane")
NESTED = delimited("ContentSequence", delimited(ITEM, element("CodeMeaning", b"Brain ")))
LATER = delimited("RequestAttributesSequence", delimited(ITEM, MODALITY))
FORGIVEN = {
    "an item that is too short for its sequence": delimited(
        "ProcedureCodeSequence", element(ITEM, NESTED, length=len(NESTED) - 20)
    ),
    "an item that ends just inside its last element": delimited(
        "ProcedureCodeSequence", element(ITEM, MODALITY + NAME, length=len(MODALITY) + 4)
    ),
    "a delimiter with a length": element(
        "ProcedureCodeSequence", element(SEQUENCE_END, length=4), length=UNDEFINED_LENGTH
    ),
}


@pytest.mark.parametrize("sequence", FORGIVEN.values(), ids=FORGIVEN)
def test_what_pydicom_forgives_is_forgiven(sequence):
    theirs = read_dataset(BytesIO(sequence + NAME + LATER), True, True)
    assert theirs.PatientName == "Doe^Jane"
    assert_alike(read(sequence, NAME, LATER), theirs)


def test_a_value_ends_with_its_sequence():
    """A reason quotes the code strings that a route misses, so one must not run into a name."""
    overlong = element(ITEM, element("Modality", b"MR", length=18))
    (item,) = read(element("ProcedureCodeSequence", overlong), NAME).items("ProcedureCodeSequence")
    assert item.text("Modality") == "MR"
    assert item.binary("Modality") == b"MR"


def test_a_delimiter_is_looked_for_only_in_its_own_sequence():
    """Or each of many small sequences would cost a search of the whole header."""
    endless = element(ITEM, element("Modality", b"MR", length=UNDEFINED_LENGTH))
    header = read(element("ProcedureCodeSequence", endless), NAME, LATER)
    assert header.items("ProcedureCodeSequence") == []
