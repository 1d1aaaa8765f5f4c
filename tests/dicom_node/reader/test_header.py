"""The node's own reading of a header, beside pydicom's."""

import struct
from io import BytesIO

import pytest
from pydicom import dcmread, dcmwrite, uid
from pydicom.encaps import encapsulate
from pydicom.multival import MultiValue

from dicom_node.reader.errors import UnreadableError
from dicom_node.reader.header import Header
from dicom_node.reader.instance import read_instance
from kit.needs import shared_data
from kit.phantoms import item, photograph, save

SYNTAXES = [
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.DeflatedExplicitVRLittleEndian,
]


def assert_alike(header, dataset):
    assert sorted(header.index.offsets) == sorted(dataset.keys())
    for element in dataset:
        if element.VR == "SQ":
            for ours, theirs in zip(header.items(element.tag), element.value, strict=True):
                assert_alike(ours, theirs)
        elif not isinstance(element.value, bytes) and 0 < element.VM < 20:
            values = element.value if element.VM > 1 else [element.value]
            assert isinstance(values, MultiValue | list)
            if len(header.binary(element.tag)) < 10_000:
                assert header.texts(element.tag) == [str(each).strip(" \0") for each in values]


def nested(*, undefined):
    """Sequences in sequences, empty ones, an icon, a private element and a name beyond ASCII."""
    inner = item(CodeMeaning="Körper", ContentSequence=[], ReferencedImageSequence=[item()])
    source = photograph(
        SpecificCharacterSet="ISO_IR 192",
        PatientName="山田^太郎",
        ProcedureCodeSequence=[item(ContentSequence=[inner]), item(CodeValue="2")],
        SmallestImagePixelValue=-5,
        PixelRepresentation=1,
    )
    source.private_block(0x2001, "Philips Imaging DD 001", create=True).add_new(0x18, "SL", 170)
    for sequence in (element for element in source.iterall() if element.VR == "SQ"):
        sequence.is_undefined_length = undefined
        for each in sequence.value:
            each.is_undefined_length_sequence_item = undefined
    return source


@pytest.mark.filterwarnings("ignore")
def test_each_scanners_header_reads_as_pydicom_reads_it():
    folders = {path.parent: path for path in sorted(shared_data("dicom").rglob("*.dcm"))}
    small = [path for path in folders.values() if not path.parent.name.startswith("enh-philips")]
    assert len(small) > 15
    for path in {*small, *shared_data("dicom/charsets").glob("*.dcm")}:
        assert_alike(read_instance(path).header, dcmread(path, stop_before_pixels=True))


@pytest.mark.parametrize("undefined", [False, True])
@pytest.mark.parametrize("syntax", SYNTAXES)
def test_each_encoding_gives_the_same_values(tmp_path, syntax, undefined):
    source = nested(undefined=undefined)
    source.file_meta.TransferSyntaxUID = syntax
    dcmwrite(tmp_path / "file", source, enforce_file_format=True)
    instance = read_instance(tmp_path / "file")
    assert_alike(instance.header, dcmread(tmp_path / "file", stop_before_pixels=True))
    assert instance.has_pixels and instance.syntax == syntax
    assert instance.header.private_number(0x2001, "Philips Imaging DD 001", 0x18) == 170
    assert instance.header.number("SmallestImagePixelValue") == -5


def test_a_compressed_icon_is_passed_over(tmp_path):
    icon = item(Rows=1)
    icon.add_new("PixelData", "OB", encapsulate([b"\xff" * 50]))
    icon["PixelData"].is_undefined_length = icon.is_undefined_length_sequence_item = True
    source = photograph(IconImageSequence=[icon], PresentationLUTShape="IDENTITY")
    source["IconImageSequence"].is_undefined_length = True
    instance = read_instance(*save([source], tmp_path))
    assert instance.has_pixels and instance.header.text("PresentationLUTShape") == "IDENTITY"


def test_vrs_are_read_as_they_are_written_and_not_as_declared():
    explicit = struct.pack("<HH2sH", 0x0008, 0x0060, b"CS", 2) + b"MR"
    implicit = struct.pack("<HHI", 0x0028, 0x0010, 2) + b"\x07\0"
    unknown = struct.pack("<HH2sxxI", 0x0028, 0x0011, b"UN", 2) + b"\x09\0"
    header = Header.read(explicit + implicit + unknown, until=lambda _: False)
    assert [header.text(name) for name in ("Modality", "Rows", "Columns")] == ["MR", "7", "9"]


def test_a_file_that_ends_inside_a_sequence_is_unreadable(tmp_path):
    nested(undefined=True).save_as(whole := BytesIO(), enforce_file_format=True)
    (tmp_path / "file").write_bytes(whole.getvalue().partition("Körper".encode())[0])
    with pytest.raises(UnreadableError, match="cut short"):
        read_instance(tmp_path / "file")
