"""What a route may ask of one value: exact, one of, pattern, range, or none of these."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

FORMS = "a value, a list of values, or a table of: one_of, pattern, regex, min, max, not"


class Condition(BaseModel):
    """A condition is met if one of an attribute's values passes every test, and `not` is not met.

    Text is compared without regard to case or padding, and numbers as numbers. An absent or
    empty attribute has the one value "".
    """

    model_config = ConfigDict(frozen=True, extra="forbid", populate_by_name=True)

    one_of: tuple[str | int | float, ...] | None = Field(None, min_length=1)
    pattern: str | None = None
    regex: str | None = None
    min: float | None = None
    max: float | None = None
    negated: "Condition | None" = Field(None, alias="not")

    @model_validator(mode="before")
    @classmethod
    def _expand_short_forms(cls, written: Any) -> Any:
        if isinstance(written, str | int | float) and not isinstance(written, bool):
            return {"one_of": [written]}
        if isinstance(written, list | tuple):
            return {"one_of": written}
        known = {*cls.model_fields, "not"}
        if not isinstance(written, dict) or not written or not known.issuperset(written):
            raise ValueError(f"{written!r} is not a condition; write {FORMS}")
        return written

    @field_validator("regex")
    @classmethod
    def _must_compile(cls, regex: str | None) -> str | None:
        try:
            re.compile(regex or "")
        except re.error as error:
            raise ValueError(f"{regex!r} is not a regular expression: {error}") from error
        return regex

    @model_validator(mode="after")
    def _must_be_possible(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min ({self.min:g}) is above max ({self.max:g})")
        return self

    def holds(self, values: Sequence[str]) -> bool:
        if self.negated and self.negated.holds(values):
            return False
        candidates = [*values, "\\".join(values)] if len(values) != 1 else values
        return any(self._passes(_plain(value)) for value in candidates)

    def _passes(self, text: str) -> bool:
        number = _number(text)
        return (
            (self.one_of is None or any(_equal(text, str(option)) for option in self.one_of))
            and (self.pattern is None or fnmatchcase(text, _wildcards(self.pattern)))
            and (self.regex is None or re.search(self.regex, text, re.IGNORECASE) is not None)
            and (self.min is None or (number is not None and number >= self.min))
            and (self.max is None or (number is not None and number <= self.max))
        )

    def __str__(self) -> str:
        tests = [
            self.one_of and " or ".join(str(option) or "empty" for option in self.one_of),
            self.pattern and f"like {self.pattern}",
            self.regex and f"matching {self.regex}",
            self.min is not None and f"at least {self.min:.10g}",
            self.max is not None and f"at most {self.max:.10g}",
            self.negated and f"anything but {self.negated}",
        ]
        return " and ".join(test for test in tests if isinstance(test, str) and test)


def _plain(text: str) -> str:
    return text.strip(" \0").casefold()


def _wildcards(pattern: str) -> str:
    """Return a pattern for fnmatch in which, as in a DICOM query, only * and ? are special."""
    return _plain(pattern).replace("[", "[[]")


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _equal(text: str, option: str) -> bool:
    return text == _plain(option) or (
        _number(text) is not None and _number(text) == _number(option)
    )
