"""The TID 1500 measurement report: a group for each segment, which refers to it in the SEG."""

from collections.abc import Iterator, Sequence

from highdicom import sr
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from dicom_node.identity import SOFTWARE_NAME
from dicom_node.planning.outcome import Form
from dicom_node.results import source
from dicom_node.results.concepts import concept, side_concept
from dicom_node.results.findings import Finding
from dicom_node.results.frame_groups import other_evidence
from dicom_node.results.modules import naming, stand_in, with_common_modules
from dicom_node.results.result import Result
from dicom_node.results.seg import layers, seg_class, seg_naming, tracking_uid

PRIVATE_SCHEME = "99DICOMNODE"
SIZES = {
    "mL": (codes.SCT.Volume, Code("mL", "UCUM", "mL")),
    "%": (
        Code("AreaFraction", PRIVATE_SCHEME, "Area fraction of the field of view"),
        Code("%", "UCUM", "percent"),
    ),
}
LESIONS = Code("246206008", "SCT", "Number of lesions"), Code("{lesions}", "UCUM", "lesions")
AXES = Code("103339001", "SCT", "Long axis"), Code("103340004", "SCT", "Short axis")
MILLIMETRES = Code("mm", "UCUM", "mm")
AXIAL_METHOD = Code("LargestAxial", PRIVATE_SCHEME, "Largest lesion, in the axial plane")
LARGEST_SIDE = Code("LargestSide", PRIVATE_SCHEME, "Side of the largest lesion")
ABSENT = Code("272519000", "SCT", "Absent")
# OHIF takes "Imaging Measurement Report" for one of its own and fails on it; it shows any other.
TITLES = {
    2: Code("AreaReport", PRIVATE_SCHEME, "Area Measurement Report"),
    3: codes.DCM.OncologyMeasurementReport,
}
IMAGING_PROCEDURE = Code("363679005", "SCT", "Imaging procedure")

Group = sr.VolumetricROIMeasurementsAndQualitativeEvaluations  # TID 1411, even for one frame


def reports(result: Result, form: Form | None) -> Iterator[Dataset]:
    """The one report, which refers to the SEGs of this form."""
    first, groups, evidence = result.frames[0].instance, list[Group](), []
    for findings in layers(result):
        names = seg_naming(result, findings, form)
        seg = stand_in(
            result, seg_class(result), names["sop_instance_uid"], names["series_instance_uid"]
        )
        groups += [_group(result, each, seg, number) for number, each in enumerate(findings, 1)]
        evidence.append(seg)
    evidence.append(stand_in(result, first.sop_class, first.sop_uid, first.series_uid))
    document = sr.EnhancedSR(
        evidence=evidence,
        content=_content(result, groups),
        is_complete=True,
        record_evidence=False,
        **naming(result, "report", form, noun="report"),
    )
    if len(result.inputs) > 1:
        document["PertinentOtherEvidenceSequence"] = other_evidence(result.instances)
    document.CodingSchemeIdentificationSequence = [
        source.unchecked(
            CodingSchemeDesignator=PRIVATE_SCHEME,
            CodingSchemeName=f"The private codes of {SOFTWARE_NAME}",
            CodingSchemeResponsibleOrganization=SOFTWARE_NAME,
        )
    ]
    yield with_common_modules(document, result)


def _content(result: Result, groups: Sequence[Group]) -> Dataset:
    device = sr.DeviceObserverIdentifyingAttributes(
        uid=result.device_uid, name=result.manifest.name, manufacturer_name=SOFTWARE_NAME
    )
    (root,) = sr.MeasurementReport(
        observation_context=sr.ObservationContext(
            observer_device_context=sr.ObserverContext(codes.DCM.Device, device)
        ),
        procedure_reported=IMAGING_PROCEDURE,
        imaging_measurements=groups,
        title=TITLES[result.manifest.dimensions],
    )
    comment = sr.TextContentItem(
        codes.DCM.Comment, result.comments, sr.RelationshipTypeValues.CONTAINS
    )
    root.ContentSequence.append(comment)
    _separate(root)
    return root


def _group(result: Result, finding: Finding, seg: Dataset, number: int) -> Group:
    """An empty segment is no finding: its group says that the thing looked for is absent."""
    segment, side = finding.segment, side_concept(finding.measured.side)
    kind = concept(segment.type)
    statements = [
        (kind, None if finding.is_present else ABSENT),
        (codes.SCT.Laterality, side),  # the site has it too, but OHIF shows no modifier
        (LARGEST_SIDE, side_concept(finding.measured.largest_side)),
    ]
    series = sr.SourceSeriesForSegmentation(result.frames[0].instance.series_uid)
    return Group(
        sr.TrackingIdentifier(uid=tracking_uid(result, finding), identifier=segment.label),
        referenced_segment=sr.ReferencedSegment(
            seg.SOPClassUID, seg.SOPInstanceUID, number, source_series=series
        ),
        finding_type=kind if finding.is_present else None,
        finding_sites=[sr.FindingSite(concept(segment.site), side)] if segment.site else None,
        algorithm_id=sr.AlgorithmIdentification(result.manifest.name, result.manifest.version),
        measurements=list(_measurements(finding)),
        qualitative_evaluations=[
            sr.QualitativeEvaluation(name, value) for name, value in statements if value
        ],
    )


def _measurements(finding: Finding) -> Iterator[sr.Measurement]:
    measured = finding.measured
    quantity, unit = SIZES[measured.unit]
    yield sr.Measurement(quantity, measured.size, unit)
    if measured.lesions is not None:
        yield sr.Measurement(LESIONS[0], measured.lesions, LESIONS[1])
    if measured.diameters:
        for axis, length in zip(AXES, measured.diameters.lengths, strict=True):
            yield sr.Measurement(axis, length, MILLIMETRES, method=AXIAL_METHOD)


def _separate(item: Dataset) -> None:
    """Viewers run a CONTINUOUS container's items together as one sentence."""
    if "ContinuityOfContent" in item:
        item.ContinuityOfContent = "SEPARATE"
    for child in item.get("ContentSequence", ()):
        _separate(child)
