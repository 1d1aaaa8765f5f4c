"""One received object: its header, and where it lies."""

import hashlib
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydicom import uid

from dicom_node.reader import limits
from dicom_node.reader.errors import NotDicomError, UnreadableError
from dicom_node.reader.files import read_header, transfer_syntax
from dicom_node.reader.header import Header

OUR_MANUFACTURER = "dicom-node"
IDENTITY = (
    "PatientID",
    "PatientName",
    "StudyInstanceUID",
    "IssuerOfPatientID",
    "PatientBirthDate",
    "PatientSex",
    "AccessionNumber",
    "StudyID",
    "StudyDate",
)
SECTIONAL_MODALITIES = frozenset({"CT", "MR", "PT"})
PHOTOGRAPHIC_MODALITIES = frozenset({"OP", "XC"})
PLACING = ("ImagePositionPatient", "PerFrameFunctionalGroupsSequence")
RESULT_MODALITIES = frozenset({"SEG", "RTSTRUCT", "RTDOSE"})
PHOTOMETRICS = {
    re.sub("[ _]", "", name): name
    for name in ("MONOCHROME1", "MONOCHROME2", "PALETTE COLOR", "YBR_FULL", "YBR_FULL_422")
}
SECONDARY_CAPTURE = uid.SecondaryCaptureImageStorage  # its multi-frame kinds share this prefix


@dataclass(frozen=True, eq=False)
class Instance:
    path: Path
    meta: Header
    header: Header
    has_pixels: bool

    @property
    def syntax(self) -> uid.UID:
        return uid.UID(transfer_syntax(self.meta))

    @cached_property
    def series_uid(self) -> str:
        return self.header.text("SeriesInstanceUID")

    @cached_property
    def sop_uid(self) -> str:
        return self.header.text("SOPInstanceUID")

    @cached_property
    def sop_class(self) -> uid.UID:
        return uid.UID(self.header.text("SOPClassUID"))

    @cached_property
    def modality(self) -> str:
        return self.header.text("Modality").upper()

    @cached_property
    def frame_count(self) -> int:
        return max(self.header.count("NumberOfFrames"), 1)

    @cached_property
    def frame_shape(self) -> tuple[int, int, int]:
        """Rows, columns and samples, as the header claims them."""
        rows, columns = self.header.count("Rows"), self.header.count("Columns")
        return rows, columns, self.header.count("SamplesPerPixel") or 1

    @cached_property
    def photometric(self) -> str:
        """Photometric Interpretation, spelt as the standard spells it."""
        written = self.header.text("PhotometricInterpretation").upper()
        return PHOTOMETRICS.get(re.sub("[ _-]", "", written), written)

    @cached_property
    def excess(self) -> str | None:
        """Why the object alone is past a limit."""
        return limits.excess(self.frame_count, *self.frame_shape)

    @cached_property
    def identity(self) -> tuple[str, ...]:
        return identity_in(self.header)

    @property
    def lacks_pixels(self) -> bool:
        """Whether it is meant to be an image, and has no pixel data."""
        return not self.has_pixels and "Image Storage" in self.sop_class.name

    def checksum(self) -> str:
        """The SHA-256 of its data set as it is encoded, whoever sent it."""
        with self.path.open("rb") as file:
            file.seek(self.meta.index.end)
            return hashlib.file_digest(file, "sha256").hexdigest()

    @cached_property
    def is_result(self) -> bool:
        """Whether it is a segmentation, contours or a dose, or was written by this software."""
        maker, description = map(self.header.text, ("Manufacturer", "SeriesDescription"))
        ours = maker == OUR_MANUFACTURER and description.startswith("AI ")
        return ours or self.modality in RESULT_MODALITIES

    @property
    def is_capture(self) -> bool:
        return self.sop_class.startswith(SECONDARY_CAPTURE)

    @cached_property
    def is_sectional(self) -> bool:
        """Whether its frames are sections through a patient, as opposed to flat pictures."""
        if self.is_capture or self.modality in PHOTOGRAPHIC_MODALITIES:
            return False
        placed = any(keyword in self.header for keyword in PLACING)
        return self.modality in SECTIONAL_MODALITIES or (
            placed and "FrameOfReferenceUID" in self.header
        )

    @cached_property
    def is_whole(self) -> bool:
        """Whether it stands alone, where a slice needs the rest of its series."""
        if self.is_result or not self.is_sectional:
            return True
        whole = self.frame_count > 1 and not self.header.text("ConcatenationUID")
        return self.has_pixels and whole


def identity_in(header: Header) -> tuple[str, ...]:
    """Who and what an image is of: the values of IDENTITY."""
    return tuple(header.text(keyword).rstrip("^=") for keyword in IDENTITY)


def patient_and_study(identity: tuple[str, ...]) -> tuple[str, str, str]:
    """The part of an identity that two images must share to be segmented together."""
    patient_id, name, study_uid, *_ = identity
    return patient_id, name.casefold(), study_uid


def read_instance(path: Path) -> Instance:
    """Read a file's header, or raise UnreadableError."""
    instance = Instance(path, *read_header(path))
    if instance.meta.text("MediaStorageSOPClassUID") == uid.MediaStorageDirectoryStorage:
        raise NotDicomError("a DICOMDIR, which only lists other files; give its folder")
    if not instance.sop_uid or not instance.series_uid:
        raise UnreadableError("the object has no SOP Instance UID or no Series Instance UID")
    return instance
