"""The parts of a SEG that grow with its frames, written straight to Explicit VR Little Endian.

Its functional groups hold some twenty elements for each segment on each slice. Building and
encoding those as pydicom objects would take longer than all the rest of a large SEG.
"""

import struct
from collections.abc import Sequence
from functools import cache

from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.sr.coding import Code
from pydicom.tag import Tag

from dicom_node.reader.frame import Frame
from dicom_node.reader.instance import Instance
from dicom_node.reader.splitting import grouped
from dicom_node.results.source import decimals

SOURCE_IMAGE = Code("121322", "DCM", "Source image for image processing operation")
SEGMENTATION = Code("113076", "DCM", "Segmentation")


def per_frame_groups(frames: Sequence[Frame], segments: Sequence[int | None]) -> RawDataElement:
    """Every frame of the first segment, then of the next. A label map has the one segment None."""
    derivations = [_derivation(frame) for frame in frames]
    positions = [_position(frame) for frame in frames]
    items = b"".join(
        _item(derivation, _content(segment, place, position), position, _identification(segment))
        for segment in segments
        for place, (derivation, position) in enumerate(zip(derivations, positions, strict=True), 1)
    )
    return _raw("PerFrameFunctionalGroupsSequence", items)


def referenced_series(instances: Sequence[Instance]) -> RawDataElement:
    return _raw("ReferencedSeriesSequence", _series_items(instances))


def other_evidence(instances: Sequence[Instance]) -> RawDataElement:
    """A report's list of these images, which are of one study."""
    study = _item(
        _items("ReferencedSeriesSequence", _series_items(instances, "ReferencedSOPSequence")),
        _text("StudyInstanceUID", instances[0].header.text("StudyInstanceUID")),
    )
    return _raw("PertinentOtherEvidenceSequence", study)


def _series_items(instances: Sequence[Instance], of: str = "ReferencedInstanceSequence") -> bytes:
    unique = {instance.sop_uid: instance for instance in instances}.values()
    return b"".join(
        _item(
            _items(of, b"".join(_item(_reference(instance)) for instance in series)),
            _text("SeriesInstanceUID", series_uid),
        )
        for series_uid, series in grouped(unique, lambda instance: instance.series_uid).items()
    )


def frame_numbers(frame: Frame) -> list[int]:
    """What a reference to this frame must say: nothing, for a classic single-frame image."""
    instance = frame.instance
    is_multiframe = (
        instance.frame_count > 1 or "PerFrameFunctionalGroupsSequence" in instance.header
    )
    return [frame.index + 1] if is_multiframe else []


def _derivation(frame: Frame) -> bytes:
    image = _sequence(
        "SourceImageSequence",
        _reference(frame.instance),
        *(_text("ReferencedFrameNumber", str(number)) for number in frame_numbers(frame)),
        _text("SpatialLocationsPreserved", "YES"),
        _code("PurposeOfReferenceCodeSequence", SOURCE_IMAGE),
    )
    return _sequence(
        "DerivationImageSequence", image, _code("DerivationCodeSequence", SEGMENTATION)
    )


def _reference(instance: Instance) -> bytes:
    sop_class = _text("ReferencedSOPClassUID", instance.sop_class)
    return sop_class + _text("ReferencedSOPInstanceUID", instance.sop_uid)


def _content(segment: int | None, place: int, position: bytes) -> bytes:
    """The frame's index in each dimension: its segment and its position, or else a label."""
    indices = [*([segment] if segment else []), *([place] if position else [])]
    label = b"" if indices else _text("FrameLabel", "Frame")
    packed = struct.pack(f"<{len(indices) or 1}I", *(indices or [1]))
    return _sequence("FrameContentSequence", _element("DimensionIndexValues", packed), label)


def _position(frame: Frame) -> bytes:
    if frame.plane is None:
        return b""
    position = _text("ImagePositionPatient", "\\".join(decimals(*frame.plane.position)))
    return _sequence("PlanePositionSequence", position)


def _identification(segment: int | None) -> bytes:
    if segment is None:
        return b""
    number = _element("ReferencedSegmentNumber", struct.pack("<H", segment))
    return _sequence("SegmentIdentificationSequence", number)


def _code(keyword: str, code: Code) -> bytes:
    return _sequence(
        keyword,
        _text("CodeValue", code.value),
        _text("CodingSchemeDesignator", code.scheme_designator),
        _text("CodeMeaning", code.meaning),
    )


def _sequence(keyword: str, *elements: bytes) -> bytes:
    """A sequence of one item. The elements must be in the order of their tags."""
    return _items(keyword, _item(*elements))


def _items(keyword: str, items: bytes) -> bytes:
    return _opening(keyword) + struct.pack("<2xI", len(items)) + items


def _raw(keyword: str, items: bytes) -> RawDataElement:
    return RawDataElement(Tag(keyword), "SQ", len(items), items, 0, False, True)


def _item(*elements: bytes) -> bytes:
    return struct.pack("<HHI", 0xFFFE, 0xE000, sum(map(len, elements))) + b"".join(elements)


def _text(keyword: str, text: str) -> bytes:
    value = text.encode("ascii", "replace")
    padding = b"\0" if _opening(keyword).endswith(b"UI") else b" "
    return _element(keyword, value + padding * (len(value) % 2))


def _element(keyword: str, value: bytes) -> bytes:
    return _opening(keyword) + struct.pack("<H", len(value)) + value


@cache
def _opening(keyword: str) -> bytes:
    tag = Tag(keyword)
    return struct.pack("<HH2s", tag.group, tag.element, dictionary_VR(tag).encode())
