"""The identity of images, as digests that name nobody and as the text that people search by."""

from statistics import mode

from dicom_node.planning.candidate import Subject
from dicom_node.reader.header import Header
from dicom_node.reader.instance import Instance, identity_in, patient_and_study
from dicom_node.reader.stack import Stack
from dicom_node.records import digest_of

LONGEST_TEXT = 128
# What a result copies besides `Instance.identity`.
FURTHER_DETAILS = ("StudyTime", "StudyDescription", "ReferringPhysicianName", "PatientAge")


def stack_key(stack: Stack) -> str:
    """Return a digest that names a stack, and stays the same as more of its slices come.

    It changes with the patient, the study or the series.
    """
    people = sorted({instance.identity for instance in stack.instances})
    return digest_of(digest_of(people, stack.first.instance.series_uid), stack.traits)[:32]


def images_key(stack: Stack) -> str:
    """Return a digest of a stack's SOP Instance UIDs and frame numbers alone."""
    return digest_of(sorted((frame.instance.sop_uid, frame.index) for frame in stack.frames))[:32]


def study_key(header: Header) -> str:
    """Return a digest that is equal only for images of one patient and one study."""
    return _study_key(identity_in(header))


def study_of(stack: Stack) -> str:
    """The `study_key` of a stack, which is that of most of its images if they are mixed."""
    return _study_key(mode(instance.identity for instance in stack.instances))


def _study_key(identity: tuple[str, ...]) -> str:
    return digest_of(patient_and_study(identity))[:32]


def details_key(instance: Instance) -> str:
    """Return a digest of every attribute of the patient or study that a result copies."""
    return digest_of(instance.identity, list(map(instance.header.text, FURTHER_DETAILS)))[:32]


def subjects_of(stack: Stack, sender: str) -> tuple[Subject, ...]:
    """Return a subject for each patient and accession number among a stack's images."""
    people = {instance.identity: instance for instance in stack.instances}
    return tuple(subject_of(instance, sender) for instance in people.values())


def subject_of(instance: Instance, sender: str) -> Subject:
    def value(*keywords: str) -> str:
        return " ".join(map(instance.header.text, keywords)).strip()[:LONGEST_TEXT]

    return Subject(
        series_uid=value("SeriesInstanceUID"),
        study_uid=value("StudyInstanceUID"),
        patient_id=value("PatientID"),
        accession=value("AccessionNumber"),
        modality=value("Modality"),
        description=value("SeriesDescription"),
        scanner=value("Manufacturer", "ManufacturerModelName", "StationName") or sender,
        sender=sender,
    )
