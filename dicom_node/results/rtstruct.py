"""The RT Structure Set: a region of interest for each segment, outlined on the source's frames."""

from collections.abc import Iterator

import highdicom as hd
import numpy as np
from pydicom import Dataset, uid
from pydicom.dataelem import RawDataElement

from dicom_node.planning.outcome import Form
from dicom_node.reader.frame import Frame
from dicom_node.results import source
from dicom_node.results.concepts import concept
from dicom_node.results.contours import polygons
from dicom_node.results.encoding import item, items, raw, sequence, text
from dicom_node.results.findings import Finding
from dicom_node.results.frame_groups import frame_reference
from dicom_node.results.modules import CONTENT_LABEL, naming, with_common_modules
from dicom_node.results.result import Result

# Contour Data can hold 65,534 bytes in an explicit VR, and a coordinate takes 13 at most.
MOST_POINTS = 1600
STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"  # Detached Study Management, as planning systems expect


def structure_sets(result: Result, _: Form | None) -> Iterator[Dataset]:
    """The one structure set of a volume's result."""
    first, numbered = result.frames[0], list(enumerate(result.findings, 1))
    frame_of_reference = first.text("FrameOfReferenceUID")
    structures = hd.SOPClass(
        study_instance_uid=first.text("StudyInstanceUID"),
        sop_class_uid=uid.RTStructureSetStorage,
        modality="RTSTRUCT",
        transfer_syntax_uid=uid.ExplicitVRLittleEndian,
        **naming(result, "rtstruct", noun="contours"),
    )
    structures.update(
        source.unchecked(
            OperatorsName=None,
            FrameOfReferenceUID=frame_of_reference,
            PositionReferenceIndicator=None,
            StructureSetLabel=CONTENT_LABEL,
            StructureSetName=result.description(),
            StructureSetDescription=result.comments[:1024],
            StructureSetROISequence=[_region(result, *each) for each in numbered],
            RTROIObservationsSequence=[_observation(*each) for each in numbered],
            ApprovalStatus="UNAPPROVED",
        )
    )
    structures.StructureSetDate, structures.StructureSetTime = source.moment(first.instance.header)
    structures["ReferencedFrameOfReferenceSequence"] = _referenced_images(result)
    contours = b"".join(_roi_contour(result, *each) for each in numbered)
    structures["ROIContourSequence"] = raw("ROIContourSequence", contours)
    yield with_common_modules(structures, result)


def _region(result: Result, number: int, finding: Finding) -> Dataset:
    return source.unchecked(
        ROINumber=number,
        ReferencedFrameOfReferenceUID=result.frames[0].text("FrameOfReferenceUID"),
        ROIName=finding.label,
        ROIDescription="Made by an AI model. For research only; not for treatment planning.",
        ROIVolume=source.decimals(finding.measured.size)[0],
        ROIGenerationAlgorithm="AUTOMATIC",
    )


def _observation(number: int, finding: Finding) -> Dataset:
    """Describe one region.

    Its interpreted type is left empty, as only a person can call something a target.
    """
    observation = source.unchecked(
        ObservationNumber=number,
        ReferencedROINumber=number,
        RTROIInterpretedType=None,
        ROIInterpreter=None,
    )
    if finding.is_present:
        kind = hd.sr.CodedConcept.from_code(concept(finding.segment.type))
        observation.RTROIIdentificationCodeSequence = [kind]
    return observation


def _referenced_images(result: Result) -> RawDataElement:
    first = result.frames[0]
    series = sequence(
        "RTReferencedSeriesSequence",
        text("SeriesInstanceUID", first.instance.series_uid),
        items("ContourImageSequence", b"".join(item(frame_reference(f)) for f in result.frames)),
    )
    study = sequence(
        "RTReferencedStudySequence",
        text("ReferencedSOPClassUID", STUDY_CLASS),
        text("ReferencedSOPInstanceUID", first.text("StudyInstanceUID")),
        series,
    )
    frame_of_reference = text("FrameOfReferenceUID", first.text("FrameOfReferenceUID"))
    return raw("ReferencedFrameOfReferenceSequence", item(frame_of_reference, study))


def _roi_contour(result: Result, number: int, finding: Finding) -> bytes:
    contours = b"".join(
        _contour(result.frames[at], polygon)
        for at in finding.marked_frames
        for polygon in polygons(finding.mask[at], MOST_POINTS)
    )
    return item(
        text("ROIDisplayColor", "\\".join(map(str, finding.segment.colour))),
        items("ContourSequence", contours) if contours else b"",
        text("ReferencedROINumber", number),
    )


def _contour(frame: Frame, polygon: np.ndarray) -> bytes:
    """`polygon` is (points, 2), in the frame's rows and columns."""
    assert frame.plane
    points = frame.plane.position + polygon @ [frame.plane.row_step, frame.plane.column_step]
    coordinates = "\\".join(["%.10g"] * points.size) % tuple(points.round(4).ravel().tolist())
    return item(
        sequence("ContourImageSequence", frame_reference(frame)),
        text("ContourGeometricType", "CLOSED_PLANAR"),
        text("NumberOfContourPoints", len(points)),
        text("ContourData", coordinates),
    )
