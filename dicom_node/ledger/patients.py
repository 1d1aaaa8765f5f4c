"""The patient of a job, which is read from its images each time, as the ledger keeps no name."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from dicom_node.ledger import Ledger
from dicom_node.ledger.jobs import Job
from dicom_node.planning.identity import LONGEST_TEXT
from dicom_node.planning.outcome import reference_of
from dicom_node.reader.errors import UnreadableError
from dicom_node.reader.frame import frames_of
from dicom_node.reader.instance import read_instance

MOST_TRIED = 20
SIDES = ("ImageLaterality", "FrameLaterality", "Laterality")


@dataclass(frozen=True)
class Patient:
    """The patient and study of an image, in words for people. What it lacks is empty."""

    name: str = ""
    patient_id: str = ""
    birth_date: str = ""
    sex: str = ""
    study_date: str = ""
    accession: str = ""
    side: str = ""


def patient_of(job: Job, ledger: Ledger, spool: Path) -> Patient | None:
    """Read a job's patient from its images. Returns None once the spool has none of them."""
    found = (patient_in(spool / path) for path in islice(_paths(job, ledger), MOST_TRIED))
    own = (p for p in found if p and p.patient_id.strip()[:LONGEST_TEXT] == job.patient_id)
    return next(own, None)


def patient_in(path: Path) -> Patient | None:
    try:
        frame = frames_of(read_instance(path))[0]
    except (UnreadableError, OSError):
        return None
    text = frame.instance.header.text
    side = next(filter(None, map(frame.text, SIDES)), "").upper()
    words = {"R": "Right", "L": "Left", "B": "Both"}.get(side, "")
    is_eye = words and frame.instance.modality == "OP"
    return Patient(
        name=_name(text("PatientName")),
        patient_id=text("PatientID"),
        birth_date=_date(text("PatientBirthDate")),
        sex=text("PatientSex"),
        study_date=_date(text("StudyDate")),
        accession=text("AccessionNumber"),
        side=f"{words} {'eyes' if side == 'B' else 'eye'}" if is_eye else words,
    )


def _paths(job: Job, ledger: Ledger) -> Iterator[Path | str]:
    """The images that the masks lie on, or for a job without a model those of its series."""
    if spec := ledger.jobs.spec(job.id):
        yield from (frame.path for frame in reference_of(spec, ledger.jobs.outcome(job.id)).frames)
    elif job.result is None:
        yield from ledger.search.kept_images(job, limit=MOST_TRIED)


def _name(written: str) -> str:
    """Format a Person Name as "Doe, Jane Mary", followed by the name in any other script."""
    forms = []
    for group in written.split("="):
        family, *others = group.split("^")
        parts = family.strip(), " ".join(" ".join(others).split())
        forms.append(", ".join(filter(None, parts)))
    return " · ".join(filter(None, forms))


def _date(written: str) -> str:
    return re.sub(r"^(\d{4})\.?(\d\d)\.?(\d\d)$", r"\1-\2-\3", written)
