"""Which studies are wanted, and what a peer says of each."""

import re
from dataclasses import dataclass
from datetime import date

from pydicom import Dataset
from pynetdicom.dsutils import encode

from dicom_node.errors import ConfigError
from dicom_node.logs import printable
from dicom_node.reader.header import Header


@dataclass(frozen=True)
class Study:
    """It names no patient."""

    uid: str
    date: str
    modalities: str


@dataclass(frozen=True)
class Query:
    """A study must pass every test that is given."""

    accession: str = ""
    patient_id: str = ""
    since: date | None = None
    until: date | None = None
    modality: str = ""

    def __post_init__(self) -> None:
        if not (self.accession.strip() or self.patient_id.strip() or self.since or self.until):
            raise ConfigError("say which studies: --accession, --patient, --since or --until")
        if re.search(r"[*?\\]", self.accession + self.patient_id + self.modality):
            raise ConfigError("give exact values: *, ? and \\ would match other studies too")
        if self.since and self.until and self.since > self.until:
            raise ConfigError(f"--since {self.since} is after --until {self.until}")

    def identifier(self) -> Dataset:
        """The C-FIND request, at study level."""
        request = Dataset()
        if not (self.accession + self.patient_id).isascii():
            request.SpecificCharacterSet = "ISO_IR 192"
        request.QueryRetrieveLevel = "STUDY"
        request.StudyInstanceUID = ""
        request.StudyDate = "-".join(self._dates) if any(self._dates) else ""
        for keyword, value in self._exact.items():
            setattr(request, keyword, value)
        return request

    def study(self, answer: Dataset) -> Study | None:
        """None for an answer that is not what was asked for: some peers match loosely."""
        header = _as_header(answer)
        uid, day = header.text("StudyInstanceUID"), header.text("StudyDate")
        first, last = self._dates
        if not re.fullmatch(r"[0-9.]{1,64}", uid) or (day and not first <= day <= (last or day)):
            return None
        for keyword, wanted in self._exact.items():
            given = [value.casefold() for value in header.texts(keyword) if value]
            if wanted and given and wanted.casefold() not in given:
                return None
        return Study(uid, printable(day), printable(" ".join(header.texts("ModalitiesInStudy"))))

    @property
    def _exact(self) -> dict[str, str]:
        return {
            "AccessionNumber": self.accession.strip(),
            "PatientID": self.patient_id.strip(),
            "ModalitiesInStudy": self.modality.strip().upper(),
        }

    @property
    def _dates(self) -> list[str]:
        return [day.isoformat().replace("-", "") if day else "" for day in (self.since, self.until)]


def _as_header(answer: Dataset) -> Header:
    """A peer's answer is written as carelessly as a file, so it is read as one."""
    encoded = encode(answer, bool(answer.original_encoding[0]), is_little_endian=True)
    return Header.read(encoded or b"", until=lambda _: False)
