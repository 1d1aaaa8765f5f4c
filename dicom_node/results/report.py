"""The TID 1500 measurement report: a group for each segment, which refers to it in the SEG."""

from collections.abc import Sequence

from highdicom import sr
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from dicom_node.identity import SOFTWARE_NAME
from dicom_node.planning.outcome import Form
from dicom_node.results.frame_groups import other_evidence
from dicom_node.results.modules import naming, stand_in, with_common_modules
from dicom_node.results.result import Finding, Result
from dicom_node.results.seg import concept, tracking_uid

PRIVATE_SCHEME = "99DICOMNODE"
QUANTITIES = {
    "mL": (codes.SCT.Volume, Code("mL", "UCUM", "mL")),
    "%": (
        Code("AreaFraction", PRIVATE_SCHEME, "Area fraction of the field of view"),
        Code("%", "UCUM", "percent"),
    ),
}
# OHIF takes "Imaging Measurement Report" for one of its own and fails on it; it shows any other.
TITLES = {
    2: Code("AreaReport", PRIVATE_SCHEME, "Area Measurement Report"),
    3: codes.DCM.OncologyMeasurementReport,
}
IMAGING_PROCEDURE = Code("363679005", "SCT", "Imaging procedure")

Group = sr.VolumetricROIMeasurementsAndQualitativeEvaluations  # TID 1411, even for one frame
Layer = tuple[Dataset, Sequence[Finding]]


def report(result: Result, layers: Sequence[Layer], form: Form | None) -> Dataset:
    """`layers` are the SEGs, each with the findings that it holds."""
    groups = [
        _group(result, finding, seg, number)
        for seg, findings in layers
        for number, finding in enumerate(findings, 1)
    ]
    first = result.frames[0].instance
    evidence = [
        *(
            stand_in(result, seg.SOPClassUID, seg.SOPInstanceUID, seg.SeriesInstanceUID)
            for seg, _ in layers
        ),
        stand_in(result, first.sop_class, first.sop_uid, first.series_uid),
    ]
    document = sr.EnhancedSR(
        evidence=evidence,
        content=_content(result, groups),
        is_complete=True,
        record_evidence=False,
        **naming(result, "report", form, noun="report"),
    )
    if len(result.inputs) > 1:
        document["PertinentOtherEvidenceSequence"] = other_evidence(result.instances)
    return with_common_modules(document, result)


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
    measured = result.measurements[result.findings.index(finding)]
    quantity, unit = QUANTITIES[measured.unit]
    tracking = sr.TrackingIdentifier(
        uid=tracking_uid(result, finding), identifier=finding.segment.label
    )
    measurements = [sr.Measurement(name=quantity, value=measured.value, unit=unit)]
    algorithm = sr.AlgorithmIdentification(result.manifest.name, result.manifest.version)
    series = sr.SourceSeriesForSegmentation(result.frames[0].instance.series_uid)
    return Group(
        tracking,
        referenced_segment=sr.ReferencedSegment(
            seg.SOPClassUID, seg.SOPInstanceUID, number, source_series=series
        ),
        finding_type=concept(finding.segment.type),
        algorithm_id=algorithm,
        measurements=measurements,
    )


def _separate(item: Dataset) -> None:
    """Viewers run a CONTINUOUS container's items together as one sentence."""
    if "ContinuityOfContent" in item:
        item.ContinuityOfContent = "SEPARATE"
    for child in item.get("ContentSequence", ()):
        _separate(child)
