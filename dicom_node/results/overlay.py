"""Secondary Capture pictures of the result, for viewers that draw no SEG."""

from collections.abc import Iterator

import highdicom as hd
import numpy as np
from pydicom import Dataset

from dicom_node.planning.outcome import Form
from dicom_node.results import source
from dicom_node.results.frame_groups import frame_numbers
from dicom_node.results.key_images import KeyImage, key_images
from dicom_node.results.modules import naming, with_common_modules
from dicom_node.results.picture import Mark, directions, notes_on, picture
from dicom_node.results.result import Result


def overlays(result: Result, _: Form | None) -> Iterator[Dataset]:
    """One series, with a picture of each key image."""
    for number, key in enumerate(key_images(result), 1):
        yield _capture(result, key, number)


def _drawn(result: Result, key: KeyImage) -> np.ndarray:
    marks = [
        Mark(
            finding.label,
            finding.segment.colour,
            mask,
            finding.measurement,
            finding.measured.diameters if finding is key.measured else None,
        )
        for finding, mask in zip(result.findings, key.masks, strict=True)
    ]
    notes = notes_on(result.description(), key.index, len(result.frames))
    return picture(key.pixels, result.frames[key.index or 0], key.plane, marks, notes)


def _capture(result: Result, key: KeyImage, number: int) -> Dataset:
    frame = result.frames[key.index or 0]
    capture = hd.sc.SCImage(
        pixel_array=_drawn(result, key),
        photometric_interpretation="RGB",
        bits_allocated=8,
        coordinate_system="PATIENT",
        patient_orientation=("L", "F"),  # highdicom insists; the true one is set below
        study_instance_uid=frame.text("StudyInstanceUID"),
        **naming(result, "overlay", noun="overlay", instance=number),
    )
    del capture.DateOfSecondaryCapture, capture.TimeOfSecondaryCapture
    capture.PatientOrientation = list(directions(key.plane) or ())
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
    if numbers := frame_numbers(frame):
        reference.ReferencedFrameNumber = numbers
    if key.index is not None:  # a reformatted section is made of many frames
        capture.SourceImageSequence = [reference]
    return with_common_modules(capture, result)
