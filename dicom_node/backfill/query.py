"""Which studies are wanted, and what a peer says of each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from statistics import median_low

from pydicom import Dataset

from dicom_node.errors import ConfigError
from dicom_node.reader.header import Header

USABLE_UID = re.compile(r"[\w.-]{1,64}", re.ASCII)  # anonymisers write letters; no wildcard


@dataclass(frozen=True)
class Study:
    """A study that a peer has, described without naming its patient."""

    uid: str
    date: str
    modalities: tuple[str, ...]


@dataclass(frozen=True)
class Query:
    """Which studies are wanted. A study must match every value that is given."""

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
        request.ModalitiesInStudy = self._modality
        for keyword, value in self._names.items():
            setattr(request, keyword, value)
        return request

    def study(self, answer: Header) -> Study | None:
        """Return the study that an answer describes, or None unless the answer shows a match.

        Some peers ignore a key, or match it loosely.

        Many state no modalities of a study. Such a study is returned with none.
        """
        uid, day = answer.text("StudyInstanceUID"), _day(answer)
        stated = "\\".join(answer.texts("ModalitiesInStudy")).upper()
        modalities = tuple(re.findall(r"[A-Z0-9_]+", stated))
        is_named = all(
            not wanted
            or wanted.casefold() == answer.text(keyword).casefold()
            or wanted.encode() == answer.binary(keyword).strip(b" \0")  # UTF-8, undeclared
            for keyword, wanted in self._names.items()
        )
        if not (USABLE_UID.fullmatch(uid) and is_named and self._spans(answer)):
            return None
        return Study(uid, day, modalities) if not modalities or self.takes(modalities) else None

    def takes(self, modalities: tuple[str, ...]) -> bool:
        return not self._modality or self._modality in modalities

    def _spans(self, answer: Header) -> bool:
        """Whether the answer's date is in the range, if there is one."""
        (first, last), day = self._dates, _day(answer)
        return not (first or last) or (bool(day) and first <= day <= (last or day))

    def unstated(self, answer: Header) -> list[str]:
        """The keys that were given and that every peer must support, but the answer lacks."""
        given = self._names | {"StudyDate": "".join(self._dates)}
        lacking = [key for key, wanted in given.items() if wanted and not answer.text(key)]
        has_uid = USABLE_UID.fullmatch(answer.text("StudyInstanceUID"))
        return lacking if has_uid else ["usable StudyInstanceUID"]

    def parts(self, answers: Sequence[Header]) -> list["Query"]:
        """The same query for the day of the middle answer, and for those before and after it.

        There are none unless it has a range of several days, which the peer has heeded.
        """
        dated = [answer for answer in answers if _day(answer)]  # some match the undated too
        if self.since == self.until or not dated or not all(map(self._spans, dated)):
            return []
        try:
            middle = date.fromisoformat(median_low(map(_day, dated)))
            before, after = middle - timedelta(days=1), middle + timedelta(days=1)
        except (ValueError, OverflowError):
            return []
        ranges = ((self.since, before), (middle, middle), (after, self.until))
        return [
            replace(self, since=since, until=until)
            for since, until in ranges
            if not (since and until and since > until)
        ]

    @property
    def _names(self) -> dict[str, str]:
        return {"AccessionNumber": self.accession.strip(), "PatientID": self.patient_id.strip()}

    @property
    def _modality(self) -> str:
        return self.modality.strip().upper()

    @property
    def _dates(self) -> list[str]:
        return [day.isoformat().replace("-", "") if day else "" for day in (self.since, self.until)]


def _day(answer: Header) -> str:
    """Return the Study Date as digits alone, since old archives write it with dots."""
    return re.sub("[^0-9]", "", answer.text("StudyDate"))[:8]
