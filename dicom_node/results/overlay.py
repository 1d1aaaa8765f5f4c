"""Secondary Capture pictures of the result, for viewers that draw no SEG."""

from collections.abc import Iterator

import highdicom as hd
import numpy as np
from pydicom import Dataset

from dicom_node.results import source
from dicom_node.results.frame_groups import frame_numbers
from dicom_node.results.modules import naming, with_common_modules
from dicom_node.results.picture import Mark, directions, notes_on, picture
from dicom_node.results.result import Result
from segmentation.volume import Volume

MOST_KEY_FRAMES = 8


def overlays(result: Result) -> Iterator[Dataset]:
    """One series, with an image for each key frame."""
    for number, index in enumerate(key_frames(result), 1):
        yield _capture(result, index, number)


def key_frames(result: Result) -> list[int]:
    """Where each segment is largest, and the quartiles of all that was found; else the middle."""
    total = np.cumsum(sum(finding.counts for finding in result.findings))
    if not total[-1]:
        return [len(result.frames) // 2]
    largest = [finding.counts.argmax() for finding in result.findings if finding.counts.any()]
    quartiles = np.searchsorted(total, total[-1] * np.array([0.25, 0.75]))
    return sorted(list(dict.fromkeys(map(int, [*largest, *quartiles])))[:MOST_KEY_FRAMES])


def _drawn(result: Result, index: int) -> np.ndarray:
    image = result.image
    pixels = image.voxels[0, index, ..., None] if isinstance(image, Volume) else image
    marks = [
        Mark(finding.label, finding.segment.colour, finding.mask[index], measured)
        for finding, measured in zip(result.findings, result.measurements, strict=True)
    ]
    notes = notes_on(result.description(), index, len(result.frames))
    return picture(pixels, result.frames[index], marks, notes)


def _capture(result: Result, index: int, number: int) -> Dataset:
    frame = result.frames[index]
    capture = hd.sc.SCImage(
        pixel_array=_drawn(result, index),
        photometric_interpretation="RGB",
        bits_allocated=8,
        coordinate_system="PATIENT",
        patient_orientation=("L", "F"),  # highdicom insists; the true one is set below
        study_instance_uid=frame.text("StudyInstanceUID"),
        **naming(result, "overlay", noun="overlay", instance=number),
    )
    del capture.DateOfSecondaryCapture, capture.TimeOfSecondaryCapture
    capture.PatientOrientation = list(directions(frame) or ())
    capture.Laterality = source.laterality(frame)
    capture.ConversionType = "WSD"
    if (identifying := frame.text("BurnedInAnnotation")) in ("YES", "NO"):
        capture.BurnedInAnnotation = identifying  # the legend names no patient
    capture.LossyImageCompression = "01" if source.is_lossy(frame.instance) else "00"
    capture.ImageComments = result.comments
    reference = source.unchecked(
        ReferencedSOPClassUID=frame.instance.sop_class,
        ReferencedSOPInstanceUID=frame.instance.sop_uid,
    )
    capture.SourceImageSequence = [reference]
    if numbers := frame_numbers(frame):
        reference.ReferencedFrameNumber = numbers
    return with_common_modules(capture, result)
