"""The one place where a source's header, with all its faults, becomes valid attributes.

Only what is listed here is copied. A value is repaired where its meaning is plain; otherwise a
type 2 attribute is left empty and a type 3 one is left out.
"""

import re
from collections.abc import Callable
from datetime import date

import numpy as np
from pydicom import Dataset, config, uid
from pydicom.charset import python_encoding
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import DataElement
from pydicom.valuerep import format_number_as_ds

from dicom_node.reader.frame import Frame
from dicom_node.reader.header import Header
from dicom_node.reader.instance import Instance
from dicom_node.reader.plane import Plane

CONTROL = re.compile(r"[\x00-\x1f\x7f]")
# Parts of letters, where Windows or UTF-8 text was passed off as Latin-1. Only UTF-8 may hold them.
MISDECLARED = re.compile(r"[\x80-\x9f]")
TIME = re.compile(r"([01]\d|2[0-3])([0-5]\d([0-5]\d(\.\d{1,6})?)?)?")
PLAIN_CHARACTER_SETS = {
    *(f"ISO_IR {n}" for n in (100, 101, 109, 110, 126, 127, 138, 144, 148, 166, 192)),
    "GB18030",
}
LOSSY_SYNTAXES = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless)


def _line(written: str) -> str:
    return CONTROL.sub(" ", written).replace("\\", "/").strip()


def _short(written: str) -> str:
    """An identifier that is too long is dropped, since a part of it would be another one."""
    return _line(written) if len(written) <= 16 else ""


def _long(written: str) -> str:
    return _line(written).encode(errors="replace")[:64].decode(errors="ignore")


def _name(written: str) -> str:
    groups = _line(written.split("\\")[0]).split("=")[:3]
    return "=".join("^".join(group.split("^")[:5])[:64] for group in groups)


def _date(written: str) -> str:
    digits = re.sub(r"[-./]", "", written)
    try:
        valid = re.fullmatch(r"[12]\d{7}", digits, re.ASCII) and date.fromisoformat(digits)
    except ValueError:
        return ""
    return digits if valid else ""


def _time(written: str) -> str:
    digits = written.replace(":", "")[:13]
    return digits if digits.isascii() and TIME.fullmatch(digits) else ""


def _sex(written: str) -> str:
    return written[0].upper() if re.fullmatch("m|male|f|female|o|other", written.lower()) else ""


def _matching(pattern: str) -> Callable[[str], str]:
    return lambda written: written if re.fullmatch(pattern, written, re.ASCII) else ""


REQUIRED: dict[str, Callable[[str], str]] = {
    "PatientName": _name,
    "PatientID": str,  # never changed, like the study's UID: the PACS files the result by these
    "PatientBirthDate": _date,
    "PatientSex": _sex,
    "StudyInstanceUID": str,
    "StudyDate": _date,
    "StudyTime": _time,
    "StudyID": _short,
    "AccessionNumber": _short,
    "ReferringPhysicianName": _name,
}
OPTIONAL = {
    "IssuerOfPatientID": _long,
    "StudyDescription": _long,
    "PatientAge": _matching(r"\d{3}[DWMY]"),
}


def patient_and_study(header: Header) -> Dataset:
    """The Patient and General Study modules, with the characters that the source had."""
    values = {keyword: clean(header.text(keyword)) for keyword, clean in REQUIRED.items()}
    optional = {keyword: clean(header.text(keyword)) for keyword, clean in OPTIONAL.items()}
    values |= {keyword: value for keyword, value in optional.items() if value}
    if header.text("PatientIdentityRemoved") == "YES":
        method = next(iter(header.texts("DeidentificationMethod")), "")
        values["PatientIdentityRemoved"] = "YES"
        values["DeidentificationMethod"] = _long(method) or "As in the source images"
    return unchecked(**values)


def unchecked(**values: object) -> Dataset:
    """A data set whose values pydicom won't complain of, as its complaints quote them."""
    dataset = Dataset()
    for keyword, value in values.items():
        dataset.add(
            DataElement(keyword, dictionary_VR(keyword), value, validation_mode=config.IGNORE)
        )
    return dataset


def character_set(header: Header, *written: str) -> str:
    """The source's if it is a plain one that can hold this text, else Latin-1, else UTF-8."""
    whole = "".join(written)
    for term in (header.text("SpecificCharacterSet"), "ISO_IR 100"):
        if term in PLAIN_CHARACTER_SETS and not MISDECLARED.search(whole):
            codec = python_encoding[term]
            if whole.encode(codec, "replace").decode(codec) == whole:
                return term
    return "ISO_IR 192"


def laterality(frame: Frame) -> str:
    """R, L, or "" where the source names no single side."""
    sides = (
        frame.text(name).upper() for name in ("ImageLaterality", "FrameLaterality", "Laterality")
    )
    return next((side for side in sides if side in ("R", "L")), "")


def moment(header: Header) -> tuple[str, str]:
    """The date and time of the source's series, or else of its study, or else of 1970."""
    for level in ("Series", "Study"):
        if day := _date(header.text(f"{level}Date")):
            return day, _time(header.text(f"{level}Time")) or "000000"
    return "19700101", "000000"


def series_number(header: Header) -> int:
    """The source's, or 0 if it is unusable."""
    written = header.number("SeriesNumber") or 0
    return int(written) if 0 < written < 10**8 else 0


def is_lossy(instance: Instance) -> bool:
    declared = instance.header.text("LossyImageCompression") == "01"
    return declared or instance.syntax in LOSSY_SYNTAXES


def orientation(plane: Plane) -> list[str]:
    """The source's cosines, squared up only if they were rounded too coarsely to be valid."""
    axes = np.reshape(plane.orientation, (2, 3))
    if not np.allclose(axes @ axes.T, np.eye(2), rtol=0, atol=2e-5):
        left, _, right = np.linalg.svd(axes, full_matrices=False)
        axes = left @ right
    return decimals(*axes.ravel())


def decimals(*values: float) -> list[str]:
    """Decimal strings of at most 16 characters."""
    return [format_number_as_ds(float(value)) for value in values]
