"""A route: which stacks go to which model, what is written, and where it is sent."""

import re
from difflib import get_close_matches
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from dicom_node.planning.conditions import Condition

TAG = re.compile(r"\(?([0-9a-f]{4}),? ?([0-9a-f]{4})\)?", re.IGNORECASE)


class Route(BaseModel):
    """One `[[routes]]` table; docs/routes.md describes each key.

    `overlay` left at None gives one to a photograph and none to a volume. `rtstruct` applies to
    volumes alone. `unsuited` says what becomes of a matching stack that the model's bundle does
    not accept, or that is no plain anatomical image. `per_series` gives each series a result of
    its own, where the model would take a study's series together. `shadow` is a second model,
    whose masks are only compared.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    model: str = Field(min_length=1)
    match: dict[str, Condition] = {}
    calling_ae: Condition | None = None
    called_ae: Condition | None = None
    frames: Condition | None = None
    unsuited: Literal["skip", "hold", "segment"] = "skip"
    seg_type: Literal["BINARY", "LABELMAP"] = "BINARY"
    report: bool = True
    overlay: bool | None = None
    rtstruct: bool = False
    review: bool = False
    per_series: bool = False
    shadow: str | None = Field(default=None, min_length=1)
    send_to: list[str] = Field(min_length=1)

    @field_validator("match")
    @classmethod
    def _must_name_attributes(cls, match: dict[str, Condition]) -> dict[str, Condition]:
        for attribute in match:
            tag_path(attribute)
        return match

    @field_validator("seg_type", mode="before")
    @classmethod
    def _in_any_case(cls, written: object) -> object:
        return written.upper() if isinstance(written, str) else written


def tag_path(attribute: str) -> tuple[int, ...]:
    """The tags named by `Modality`, `0008,0060` or `AnatomicRegionSequence.CodeValue`."""
    return tuple(_tag(name.strip()) for name in attribute.split("."))


def _tag(name: str) -> int:
    if digits := TAG.fullmatch(name):
        return int(digits[1] + digits[2], 16)
    from pydicom.datadict import keyword_dict  # slow to import, and listing jobs can do without

    if name and name in keyword_dict:
        return keyword_dict[name]
    similar = get_close_matches(name[:1].upper() + name[1:], keyword_dict, n=1)
    hint = f"did you mean {similar[0]}?" if similar else "write one like Modality or 0008,0060"
    raise ValueError(f"{name!r} is not a DICOM keyword or tag; {hint}")
