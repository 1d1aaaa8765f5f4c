"""A route as a form, and back."""

import tomllib
from typing import Any, Literal, Self

from pydantic import BaseModel

from dicom_node.config.entries import inline
from dicom_node.errors import ConfigError
from dicom_node.planning.routes import Route

BESIDE_MATCH = ("calling_ae", "called_ae", "frames")  # conditions that are no DICOM attribute
PLAIN = ("send_to", "review", "per_series", "unsuited", "seg_type")  # the same in both

Choice = Literal["", "true", "false"]


class RouteForm(BaseModel, str_strip_whitespace=True):
    """What was typed. `conditions` has a line for each, written as in the file."""

    seen: str = ""
    model: str = ""
    conditions: str = ""
    send_to: list[str] = []
    review: bool = False
    per_series: bool = False
    unsuited: str = "skip"
    seg_type: str = "BINARY"
    report: Choice = ""
    overlay: Choice = ""

    @classmethod
    def showing(cls, written: dict[str, Any], *, seen: str) -> Self:
        route = Route.model_validate(written)
        conditions = written.get("match", {}) | {
            k: written[k] for k in BESIDE_MATCH if k in written
        }
        shown = route.model_dump(include={"model", *PLAIN})
        for key in ("report", "overlay"):
            shown[key] = {None: "", True: "true", False: "false"}[getattr(route, key)]
        lines = (f"{name} = {inline(value).as_string()}" for name, value in conditions.items())
        return cls(seen=seen, conditions="\n".join(lines), **shown)

    def table(self, old: dict[str, Any]) -> dict[str, Any]:
        """The route as it is to be written. A default is written only where `old` has the key."""
        if not self.send_to:
            raise ConfigError("choose at least one peer to send the results to")
        match = _parsed(self.conditions)
        beside = {key: match.pop(key) for key in BESIDE_MATCH if key in match}
        values = {"model": self.model, "match": match, **beside}
        values |= self.model_dump(include=set(PLAIN))
        values |= {k: v == "true" for k in ("report", "overlay") if (v := getattr(self, k))}
        return {k: v for k, v in values.items() if k in old or v != Route.model_fields[k].default}


def _parsed(lines: str) -> dict[str, Any]:
    """A name needs no quotes here, even as `0008,0060` or `Sequence.CodeValue`."""
    conditions = {}
    for line in filter(str.strip, lines.splitlines()):
        name, _, value = line.partition("=")
        if (name := name.strip(" \t\"'")) in conditions:
            raise ConfigError(
                f'{name} has two conditions; for either of two values write ["A", "B"]'
            )
        try:
            conditions[name] = tomllib.loads(f"value = {value}")["value"]
        except (ValueError, RecursionError):
            raise ConfigError(
                f'cannot read the condition {line.strip()}: write it like Modality = "MR", '
                "with text in quotes"
            ) from None
    return conditions
