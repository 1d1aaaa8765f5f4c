"""One received object: its header, where it lies, and who sent it."""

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
RESULT_MODALITIES = frozenset({"SEG", "RTDOSE"})
SECONDARY_CAPTURE = uid.SecondaryCaptureImageStorage  # its multi-frame kinds share this prefix


@dataclass(frozen=True, eq=False)
class Instance:
    path: Path
    meta: Header
    header: Header
    has_pixels: bool
    calling_ae: str = ""
    called_ae: str = ""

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
    def excess(self) -> str | None:
        """Why the object alone is past a limit."""
        return limits.excess(self.frame_count, *self.frame_shape)

    @cached_property
    def identity(self) -> tuple[str, ...]:
        """Who and what the image is of: the values of IDENTITY."""
        return tuple(self.header.text(keyword).rstrip("^=") for keyword in IDENTITY)

    @cached_property
    def is_result(self) -> bool:
        """Whether it is a segmentation or a dose, or anything that this software wrote."""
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
    def starts_at_once(self) -> bool:
        """Whether it can be planned without waiting for the rest of its series."""
        if self.is_result or not self.is_sectional:
            return True
        whole = self.frame_count > 1 and not self.header.text("ConcatenationUID")
        return self.has_pixels and whole


def read_instance(path: Path, *, calling_ae: str = "", called_ae: str = "") -> Instance:
    """Read a file's header, or raise UnreadableError."""
    instance = Instance(path, *read_header(path), calling_ae, called_ae)
    if instance.meta.text("MediaStorageSOPClassUID") == uid.MediaStorageDirectoryStorage:
        raise NotDicomError("a DICOMDIR, which only lists other files; give its folder")
    if not instance.sop_uid or not instance.series_uid:
        raise UnreadableError("the object has no SOP Instance UID or no Series Instance UID")
    return instance
