"""Searches for jobs and for events, as the pages and the API take them from an address."""

from collections.abc import Callable
from datetime import date, datetime, time
from fnmatch import fnmatchcase
from functools import partial
from typing import Annotated, Self, TypeVar
from urllib.parse import urlencode

from fastapi import HTTPException, Query, Request
from pydantic import (
    BaseModel,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails

from dicom_node.errors import NodeError
from dicom_node.ledger import Ledger
from dicom_node.ledger.audit import Event
from dicom_node.ledger.jobs import Job
from dicom_node.ledger.patients import Patient
from dicom_node.ledger.patterns import in_any_case
from dicom_node.ledger.states import State
from dicom_node.web.forms import FormError

Day = Annotated[date, Field(ge=date(1970, 1, 1), le=date(9000, 1, 1))]
Number = Annotated[int, Field(ge=1, lt=2**63)]
Row = TypeVar("Row", Job, Event)

# The fields that the pages' forms have, and what each takes.
IN_FORMS = {
    "q": "give at most 128 characters",
    "state": "choose one of these states",
    "job": "give a job’s number",
    **dict.fromkeys(("since", "until"), "give a date from 1970 on, such as 2026-03-31"),
}


class Search(BaseModel, extra="forbid", str_strip_whitespace=True):
    """Dates are the node's, and both count. `before` is a row's number, for paging."""

    q: str = Field("", max_length=128)
    since: Day | None = None
    until: Day | None = None
    before: Number | None = None
    limit: int = Field(50, ge=1, le=1000)

    @model_validator(mode="before")
    @classmethod
    def _drop_blank_fields(cls, given: dict[str, object]) -> dict[str, object]:
        return {key: value for key, value in given.items() if value != ""}

    @field_validator("until")
    @classmethod
    def _is_not_before_since(cls, until: date | None, info: ValidationInfo) -> date | None:
        if until and (since := info.data.get("since")) and until < since:
            raise ValueError("the last day is before the first")
        return until

    @classmethod
    def typed(cls, request: Request) -> tuple[Self, FormError | None]:
        """Read a page's search from its address.

        If that is invalid, return an empty search and what is wrong at each field.
        """
        try:
            return cls.model_validate(dict(request.query_params)), None
        except ValidationError as error:
            fields = {str(found["loc"][0]): _in_words(found) for found in error.errors()}
        unseen = [f"{key}: {why}" for key, why in fields.items() if key not in IN_FORMS]
        return cls(), FormError("; ".join(unseen), fields)

    @property
    def is_narrowed(self) -> bool:
        return bool(self.model_dump(exclude_defaults=True, exclude={"limit"}))

    def link(self, **changes: object) -> str:
        """The query string of the first page of this search, with `changes`."""
        values = self.model_dump(exclude_defaults=True, exclude={"before"}) | changes
        return "?" + urlencode({key: value for key, value in values.items() if value})

    def _page(self, find: Callable[..., list[Row]]) -> tuple[list[Row], str | None]:
        """A page of rows, the newest first, and the query string of the next page if any."""
        rows = find(
            text=self.q,
            since=datetime.combine(self.since, time.min).timestamp() if self.since else None,
            until=datetime.combine(self.until, time.max).timestamp() if self.until else None,
            before=self.before,
            limit=self.limit + 1,
        )
        if len(rows) <= self.limit:
            return rows, None
        return rows[:-1], self.link(before=rows[-2].id)


class JobSearch(Search):
    """`q` is the start of a patient ID or accession number; the other two are exact."""

    patient: str = Field("", max_length=128)
    accession: str = Field("", max_length=128)
    state: State | None = None

    def run(self, ledger: Ledger) -> tuple[list[Job], str | None]:
        named = self.model_dump(include={"patient", "accession", "state"})
        return self._page(partial(ledger.search.jobs, **named))

    def finds(self, patient: Patient) -> bool:
        """Whether the names that are asked for fit images that have no job yet."""
        pattern, names = f"{in_any_case(self.q)}*", (patient.patient_id, patient.accession)
        return (
            any(fnmatchcase(name, pattern) for name in names)
            and self.patient in ("", patient.patient_id)
            and self.accession in ("", patient.accession)
        )


class EventSearch(Search):
    """Each word of `q` must occur in who did it, what it was, or its detail."""

    job: Number | None = None

    def run(self, ledger: Ledger) -> tuple[list[Event], str | None]:
        return self._page(partial(ledger.audit.latest, job_id=self.job))


TheSearch = Annotated[JobSearch, Query()]


def _in_words(found: ErrorDetails) -> str:
    if found["type"] == "value_error":
        return found["msg"].removeprefix("Value error, ")
    return IN_FORMS.get(str(found["loc"][0]), found["msg"])


def job_or_404(ledger: Ledger, job_id: int) -> Job:
    try:
        return ledger.jobs.get(job_id)
    except NodeError as error:
        raise HTTPException(404, str(error)) from None
