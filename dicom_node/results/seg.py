"""The Segmentation object: on the source's own frames, with the empty ones kept."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import highdicom as hd
import numpy as np
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from dicom_node.identity import SOFTWARE_NAME
from dicom_node.planning.outcome import Form
from dicom_node.reader.segmentations import mask_digest
from dicom_node.results import source
from dicom_node.results.concepts import concept, side_concept
from dicom_node.results.findings import Finding
from dicom_node.results.frame_groups import per_frame_groups, referenced_series
from dicom_node.results.modules import CONTENT_LABEL, Naming, naming, stand_in, with_common_modules
from dicom_node.results.result import Result
from dicom_node.results.uids import placeholder
from segmentation.volume import Volume

NOMINAL_ORIENTATION = [1, 0, 0, 0, 1, 0]
LABEL_MAP_STORAGE = uid.UID("1.2.840.10008.5.1.4.1.1.66.7")
SAME_ANATOMY = Code("122401", "DCM", "Same Anatomy")


def segmentations(result: Result, form: Form | None) -> Iterator[Dataset]:
    """A SEG for each layer."""
    for findings in layers(result):
        yield _segmentation(result, findings, form)


def layers(result: Result) -> list[list[Finding]]:
    """The findings of each SEG: all in one, unless they overlap and label maps are wanted."""
    if result.spec.outputs.seg_type == "BINARY":
        return [list(result.findings)]
    found: list[list[Finding]] = []
    for finding in result.findings:
        free = (layer for layer in found if not any(_overlap(finding, other) for other in layer))
        if (layer := next(free, None)) is None:
            found.append(layer := [])
        layer.append(finding)
    return found


def _segmentation(result: Result, findings: Sequence[Finding], form: Form | None) -> Dataset:
    """highdicom writes all but the frames, which are then laid in by their own references."""
    is_binary = result.spec.outputs.seg_type == "BINARY"
    seg = _outline(result, findings, form)
    seg.Rows, seg.Columns = findings[0].mask.shape[1:]
    segments = range(1, len(findings) + 1) if is_binary else [None]
    seg.NumberOfFrames = len(segments) * len(result.frames)
    seg.SharedFunctionalGroupsSequence = [_shared_groups(result, form)]
    seg["PerFrameFunctionalGroupsSequence"] = per_frame_groups(result.frames, segments)
    seg.PixelData = _bits(findings) if is_binary else _labels(findings)
    overlapping = any(_overlap(*pair) for pair in combinations(findings, 2))
    seg.SegmentsOverlap = "YES" if overlapping else "NO"
    _refer_to_sources(seg, result)
    _write_digest(seg, result, findings)
    seg.ImageComments = result.comments
    return with_common_modules(seg, result)


def seg_class(result: Result) -> uid.UID:
    is_binary = result.spec.outputs.seg_type == "BINARY"
    return uid.SegmentationStorage if is_binary else LABEL_MAP_STORAGE


def seg_naming(result: Result, findings: Sequence[Finding], form: Form | None) -> Naming:
    """The names of the SEG that holds these findings, by which other objects refer to it."""
    return naming(result, "seg", form, result.findings.index(findings[0]), noun="")


def tracking_uid(result: Result, finding: Finding) -> str:
    """Ties a segment to its measurement in the report."""
    return placeholder("finding", result.findings.index(finding))


def _outline(result: Result, findings: Sequence[Finding], form: Form | None) -> Dataset:
    """The SEG of a one-pixel stand-in for the source."""
    first = result.frames[0]
    instance = first.instance
    image = stand_in(
        result, uid.SecondaryCaptureImageStorage, instance.sop_uid, instance.series_uid
    )
    image.Rows = image.Columns = 1
    if first.plane:
        image.update(source.unchecked(FrameOfReferenceUID=first.text("FrameOfReferenceUID")))
        image.ImagePositionPatient, image.ImageOrientationPatient = [0, 0, 0], NOMINAL_ORIENTATION
        image.PixelSpacing, image.SliceThickness, image.SpacingBetweenSlices = [1, 1], 1, 1
    outline = hd.seg.Segmentation(
        source_images=[image],
        pixel_array=np.zeros((1, 1, 1, len(findings)), bool),
        segmentation_type=result.spec.outputs.seg_type,
        segment_descriptions=[_described(result, *each) for each in enumerate(findings, 1)],
        content_label=CONTENT_LABEL,
        content_description=result.description(),
        omit_empty_frames=False,
        **seg_naming(result, findings, form),
    )
    seg = Dataset(outline)  # without highdicom's index of the stand-in's frames
    seg.file_meta = outline.file_meta
    for item in (*seg.DimensionOrganizationSequence, *seg.DimensionIndexSequence):
        item.DimensionOrganizationUID = placeholder("dimensions")
    seg.ContentCreatorName = None  # type 2 in the editions that older readers follow
    if not first.plane:
        seg.PatientOrientation = None
    return seg


def _described(result: Result, number: int, finding: Finding) -> hd.seg.SegmentDescription:
    """The side modifies the site, or the type of a segment that has no site."""
    site, side = finding.segment.site, side_concept(finding.measured.side)
    described = hd.seg.SegmentDescription(
        segment_number=number,
        segment_label=finding.label,
        segmented_property_category=concept(finding.segment.category),
        segmented_property_type=concept(finding.segment.type),
        algorithm_type=hd.seg.SegmentAlgorithmTypeValues.AUTOMATIC,
        algorithm_identification=hd.AlgorithmIdentificationSequence(
            name=result.manifest.name,
            family=codes.DCM.ArtificialIntelligence,
            version=result.manifest.version,
            source=SOFTWARE_NAME,
        ),
        tracking_id=finding.segment.label,
        tracking_uid=tracking_uid(result, finding),
        display_color=hd.color.CIELabColor.from_rgb(*finding.segment.colour),
        anatomic_regions=[concept(site)] if site else None,
    )
    modifiers = [hd.sr.CodedConcept.from_code(side)] if side else []
    if modifiers and site:
        described.AnatomicRegionSequence[0].AnatomicRegionModifierSequence = modifiers
    elif modifiers:
        (kind,) = described.SegmentedPropertyTypeCodeSequence
        kind.SegmentedPropertyTypeModifierCodeSequence = modifiers
    return described


def _shared_groups(result: Result, form: Form | None) -> Dataset:
    """A flat picture has no geometry, but OHIF draws its SEG only if given a nominal one."""
    first, groups, measures, plane = result.frames[0], Dataset(), Dataset(), Dataset()
    if form == "strict":
        return groups
    spacing = first.numbers("PixelSpacing")
    usable = len(spacing) == 2 and min(spacing) > 0
    measures.PixelSpacing = source.decimals(*(spacing if usable else (1, 1)))
    measures.SliceThickness = 1
    if isinstance(result.image, Volume):
        steps = np.abs(np.diff(result.image.heights))
        is_even = np.ptp(steps) < 0.05 * steps.mean()
        (measures.SliceThickness,) = source.decimals(round(float(np.median(steps)), 6))
        if is_even:
            (measures.SpacingBetweenSlices,) = source.decimals(round(steps.mean(), 6))
    plane.ImageOrientationPatient = (
        source.orientation(first.plane) if first.plane else NOMINAL_ORIENTATION
    )
    groups.PixelMeasuresSequence, groups.PlaneOrientationSequence = [measures], [plane]
    return groups


def _refer_to_sources(seg: Dataset, result: Result) -> None:
    """Only the series that it lies on is referenced, as OHIF draws on any one of several."""
    own = [frame.instance for frame in result.frames]
    del seg.SourceImageSequence  # each frame names its own
    seg["ReferencedSeriesSequence"] = referenced_series(own)
    _, *others = dict.fromkeys(instance.series_uid for instance in result.instances)
    if others:
        seg.RelatedSeriesSequence = [
            source.unchecked(
                StudyInstanceUID=own[0].header.text("StudyInstanceUID"),
                SeriesInstanceUID=series_uid,
                PurposeOfReferenceCodeSequence=[hd.sr.CodedConcept.from_code(SAME_ANATOMY)],
            )
            for series_uid in others
        ]
    if any(map(source.is_lossy, result.instances)):
        seg.LossyImageCompression = "01"


def _write_digest(seg: Dataset, result: Result, findings: Sequence[Finding]) -> None:
    """Write a digest of the masks into each segment.

    By it the SEG is known to be unedited, whatever a PACS or an editor does to its header.
    """
    digest = mask_digest(
        (finding.segment.label, result.frames[at], finding.mask[at])
        for finding in findings
        for at in finding.marked_frames
    )
    for segment in seg.SegmentSequence:
        if segment.SegmentNumber:  # not a label map's background
            segment.SegmentationAlgorithmIdentificationSequence[0].AlgorithmParameters = digest


def _overlap(first: Finding, second: Finding) -> bool:
    both = np.flatnonzero(first.counts * second.counts)
    return any((first.mask[frame] & second.mask[frame]).any() for frame in both)


def _bits(findings: Sequence[Finding]) -> bytes:
    """Pack the masks at one bit a pixel, with no padding between frames or segments."""
    masks = [finding.mask for finding in findings]
    if masks[0].size % 8:
        masks = [np.concatenate(masks)]
    return _even(b"".join(np.packbits(mask, bitorder="little").tobytes() for mask in masks))


def _labels(findings: Sequence[Finding]) -> bytes:
    labels = np.zeros(findings[0].mask.shape, np.min_scalar_type(len(findings)))
    for number, finding in enumerate(findings, 1):
        labels[finding.mask] = number
    return _even(labels.tobytes())


def _even(pixels: bytes) -> bytes:
    return pixels + b"\0" if len(pixels) % 2 else pixels
