"""The references to a source's frames, and a SEG's functional groups for each of them."""

import struct
from collections.abc import Sequence

from pydicom.dataelem import RawDataElement
from pydicom.sr.coding import Code

from dicom_node.reader.frame import Frame
from dicom_node.reader.instance import Instance
from dicom_node.reader.splitting import grouped
from dicom_node.results.encoding import coded, element, item, items, raw, sequence, text
from dicom_node.results.source import decimals

SOURCE_IMAGE = Code("121322", "DCM", "Source image for image processing operation")
SEGMENTATION = Code("113076", "DCM", "Segmentation")


def per_frame_groups(frames: Sequence[Frame], segments: Sequence[int | None]) -> RawDataElement:
    """Every frame of the first segment, then of the next. A label map has the one segment None."""
    derivations = [_derivation(frame) for frame in frames]
    positions = [_position(frame) for frame in frames]
    groups = b"".join(
        item(derivation, _content(segment, place, position), position, _identification(segment))
        for segment in segments
        for place, (derivation, position) in enumerate(zip(derivations, positions, strict=True), 1)
    )
    return raw("PerFrameFunctionalGroupsSequence", groups)


def referenced_series(instances: Sequence[Instance]) -> RawDataElement:
    return raw("ReferencedSeriesSequence", _series_items(instances))


def other_evidence(instances: Sequence[Instance]) -> RawDataElement:
    """A report's list of these images, which are of one study."""
    study = item(
        items("ReferencedSeriesSequence", _series_items(instances, "ReferencedSOPSequence")),
        text("StudyInstanceUID", instances[0].header.text("StudyInstanceUID")),
    )
    return raw("PertinentOtherEvidenceSequence", study)


def _series_items(instances: Sequence[Instance], of: str = "ReferencedInstanceSequence") -> bytes:
    unique = {instance.sop_uid: instance for instance in instances}.values()
    return b"".join(
        item(
            items(of, b"".join(item(_reference(instance)) for instance in series)),
            text("SeriesInstanceUID", series_uid),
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


def frame_reference(frame: Frame) -> bytes:
    numbers = (text("ReferencedFrameNumber", number) for number in frame_numbers(frame))
    return _reference(frame.instance) + b"".join(numbers)


def _derivation(frame: Frame) -> bytes:
    image = sequence(
        "SourceImageSequence",
        frame_reference(frame),
        text("SpatialLocationsPreserved", "YES"),
        coded("PurposeOfReferenceCodeSequence", SOURCE_IMAGE),
    )
    return sequence("DerivationImageSequence", image, coded("DerivationCodeSequence", SEGMENTATION))


def _reference(instance: Instance) -> bytes:
    sop_class = text("ReferencedSOPClassUID", instance.sop_class)
    return sop_class + text("ReferencedSOPInstanceUID", instance.sop_uid)


def _content(segment: int | None, place: int, position: bytes) -> bytes:
    """The frame's index in each dimension: its segment and its position, or else a label."""
    indices = [*([segment] if segment else []), *([place] if position else [])]
    label = b"" if indices else text("FrameLabel", "Frame")
    packed = struct.pack(f"<{len(indices) or 1}I", *(indices or [1]))
    return sequence("FrameContentSequence", element("DimensionIndexValues", packed), label)


def _position(frame: Frame) -> bytes:
    if frame.plane is None:
        return b""
    position = text("ImagePositionPatient", "\\".join(decimals(*frame.plane.position)))
    return sequence("PlanePositionSequence", position)


def _identification(segment: int | None) -> bytes:
    if segment is None:
        return b""
    number = element("ReferencedSegmentNumber", struct.pack("<H", segment))
    return sequence("SegmentIdentificationSequence", number)
