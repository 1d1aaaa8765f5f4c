"""What every object we write has in common: patient, study, series, equipment and times."""

from functools import cache
from io import BytesIO
from typing import TypedDict, get_args

import highdicom as hd
from pydicom import DataElement, Dataset, dcmwrite
from pydicom.charset import convert_encodings
from pydicom.filewriter import correct_ambiguous_vr_element
from pydicom.sr.codedict import codes
from pydicom.uid import UID, SegmentationStorage
from pydicom.valuerep import AMBIGUOUS_VR

from dicom_node.identity import (
    IMPLEMENTATION_CLASS_UID,
    IMPLEMENTATION_VERSION,
    SOFTWARE_NAME,
    SOFTWARE_VERSION,
)
from dicom_node.planning.outcome import Kind
from dicom_node.results import source
from dicom_node.results.result import Result
from dicom_node.results.uids import placeholder

# Added to the source's series number, so that results list after the images and near each other.
SERIES_OFFSETS = {kind: 9000 + 10_000 * place for place, kind in enumerate(get_args(Kind))}
CONTENT_LABEL = "AI_RESEARCH"
NAMES = {"name", "version", "segments"}  # the parts of a manifest that are written into results


class Naming(TypedDict):
    """The arguments that each of highdicom's constructors takes."""

    series_instance_uid: str
    series_number: int
    series_description: str
    sop_instance_uid: str
    instance_number: int
    manufacturer: str
    manufacturer_model_name: str
    software_versions: str
    device_serial_number: str


def naming(result: Result, kind: Kind, *variant: object, noun: str, instance: int = 1) -> Naming:
    """Each kind and variant of object gets a series of its own."""
    return Naming(
        series_instance_uid=placeholder(kind, *variant),
        series_number=SERIES_OFFSETS[kind] + source.series_number(result.frames[0].instance.header),
        series_description=result.description(noun),
        sop_instance_uid=placeholder(kind, *variant, "instance", instance),
        instance_number=instance,
        manufacturer=SOFTWARE_NAME,
        manufacturer_model_name=result.manifest.name,
        software_versions=SOFTWARE_VERSION,
        device_serial_number=result.spec.digest[:16],
    )


def stand_in(result: Result, sop_class: str, sop_uid: str, series_uid: str) -> Dataset:
    """An anonymous header for highdicom to build on, which no fault of a source can upset."""
    blanks = dict.fromkeys(source.REQUIRED) | {
        "StudyInstanceUID": result.frames[0].instance.header.text("StudyInstanceUID")
    }
    return source.unchecked(
        **blanks, SOPClassUID=sop_class, SOPInstanceUID=sop_uid, SeriesInstanceUID=series_uid
    )


def with_common_modules(dataset: Dataset, result: Result) -> Dataset:
    """Put the object in its source's study, and say what made it.

    It is dated as its source is, so that making it again gives the same bytes.
    """
    header = result.frames[0].instance.header
    identity = source.patient_and_study(header)
    dataset.update(identity)
    dataset.SpecificCharacterSet = source.character_set(
        header,
        *(str(element.value) for element in identity),
        result.manifest.model_dump_json(include=NAMES),
        result.comments,
    )
    day, time = source.moment(header)
    dataset.SeriesDate, dataset.SeriesTime = day, time
    if "ContentDate" in dataset:  # highdicom has set it to now, where the IOD has one
        dataset.ContentDate, dataset.ContentTime = day, time
    for now in ("InstanceCreationDate", "InstanceCreationTime"):
        dataset.pop(now, None)
    dataset.file_meta.ImplementationClassUID = UID(IMPLEMENTATION_CLASS_UID)
    dataset.file_meta.ImplementationVersionName = IMPLEMENTATION_VERSION
    dataset.ContentQualification = "RESEARCH"
    dataset.ContributingEquipmentSequence = [_model_as_equipment(result)]
    return dataset


def encoded(dataset: Dataset) -> bytes:
    for element in dataset.values():
        if isinstance(element, DataElement) and element.VR in AMBIGUOUS_VR:
            correct_ambiguous_vr_element(element, dataset, is_little_endian=True)
    # Declaring the encoding spares pydicom a pass over every element, and keeps raw ones raw.
    dataset.set_original_encoding(False, True, convert_encodings(dataset.SpecificCharacterSet))
    dcmwrite(file := BytesIO(), dataset, enforce_file_format=True)
    return file.getvalue()


@cache
def load_standard() -> None:
    """Make highdicom read its tables of the standard, as it does for its first object."""
    hd.SOPClass("1", "1", 1, "1", SegmentationStorage, 1, "SEG")


def _model_as_equipment(result: Result) -> Dataset:
    equipment = hd.ContributingEquipment(
        manufacturer=SOFTWARE_NAME,
        purpose_of_reference=codes.DCM.ProcessingEquipment,
        manufacturer_model_name=result.manifest.name,
        software_versions=result.manifest.version,
        contribution_description=result.comments[:1024],
    )
    equipment.DeviceUID = result.device_uid
    return equipment
