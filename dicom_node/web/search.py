"""A search for jobs, as the list and the API take it from an address."""

from datetime import date, datetime, time
from typing import Annotated
from urllib.parse import urlencode

from fastapi import HTTPException, Query
from pydantic import BaseModel, Field, model_validator

from dicom_node.errors import NodeError
from dicom_node.ledger import Ledger
from dicom_node.ledger.jobs import Job
from dicom_node.ledger.states import State

Day = Annotated[date, Field(ge=date(1970, 1, 1), le=date(9000, 1, 1))]


class JobSearch(BaseModel, extra="forbid", str_strip_whitespace=True):
    """Dates are the node's, and both count. `before` is a job's number, for paging."""

    q: str = Field("", max_length=128)
    state: State | None = None
    since: Day | None = None
    until: Day | None = None
    before: int | None = Field(None, ge=1, lt=2**63)
    limit: int = Field(50, ge=1, le=1000)

    @model_validator(mode="before")
    @classmethod
    def _drop_blank_fields(cls, given: dict[str, object]) -> dict[str, object]:
        return {key: value for key, value in given.items() if value != ""}

    def run(self, ledger: Ledger) -> tuple[list[Job], str | None]:
        """A page of jobs, the newest first, and the query string of the next page if any."""
        jobs = ledger.search.jobs(
            text=self.q,
            state=self.state,
            since=datetime.combine(self.since, time.min).timestamp() if self.since else None,
            until=datetime.combine(self.until, time.max).timestamp() if self.until else None,
            before=self.before,
            limit=self.limit + 1,
        )
        if len(jobs) <= self.limit:
            return jobs, None
        return jobs[:-1], self.link(before=jobs[-2].id)

    def link(self, **changes: object) -> str:
        """The query string of the first page of this search, with `changes`."""
        values = self.model_dump(exclude_defaults=True, exclude={"before"}) | changes
        return "?" + urlencode({key: value for key, value in values.items() if value})


TheSearch = Annotated[JobSearch, Query()]


def job_or_404(ledger: Ledger, job_id: int) -> Job:
    try:
        return ledger.jobs.get(job_id)
    except NodeError as error:
        raise HTTPException(404, str(error)) from None
