"""A route as a form, and back."""

import tomllib
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, field_validator

from dicom_node.config.entries import inline
from dicom_node.config.schema import Config
from dicom_node.errors import ConfigError
from dicom_node.planning.routes import Route
from dicom_node.records import digest_of
from dicom_node.web.forms import FormError, SettingsForm, validate

BESIDE_MATCH = ("calling_ae", "called_ae", "frames")  # conditions that are no DICOM attribute
# The keys that are the same in the form and in the file.
PLAIN = ("send_to", "review", "per_series", "unsuited", "seg_type", "rtstruct")

Choice = Literal["", "true", "false"]


class RouteForm(SettingsForm):
    """What was typed. `conditions` has a line for each, written as in the file."""

    LABELS: ClassVar = {
        "model": "Model",
        "shadow": "Shadow model",
        "conditions": "Conditions",
        "send_to": "Send the results to",
        "review": "Hold every result for review",
        "per_series": "Give each series a result of its own",
        "unsuited": "Images that don’t suit the model",
        "seg_type": "SEG type",
        "report": "Measurement report",
        "overlay": "Overlay image",
        "rtstruct": "Add an RT Structure Set",
    }

    model: str = ""
    shadow: str = ""
    conditions: str = ""
    send_to: list[str] = Field(default_factory=list)
    review: bool = False
    per_series: bool = False
    unsuited: str = "skip"
    seg_type: str = "BINARY"
    report: Choice = "true"
    overlay: Choice = ""
    rtstruct: bool = False

    @field_validator("conditions")
    @classmethod
    def _with_plain_line_ends(cls, typed: str) -> str:
        return typed.replace("\r\n", "\n")

    @field_validator("send_to")
    @classmethod
    def _in_one_order(cls, ticked: list[str]) -> list[str]:
        return sorted(ticked)

    @classmethod
    def showing(cls, routes: list[dict[str, Any]], number: int) -> Self:
        route = Route.model_validate(written := routes[number - 1])
        conditions = written.get("match", {}) | {
            k: written[k] for k in BESIDE_MATCH if k in written
        }
        shown = route.model_dump(include={"model", "shadow", *PLAIN}, exclude_none=True)
        for key in ("report", "overlay"):
            shown[key] = {None: "", True: "true", False: "false"}[getattr(route, key)]
        lines = (f"{name} = {inline(value).as_string()}" for name, value in conditions.items())
        form = cls(conditions="\n".join(lines), **shown)
        return form.opened(routes=[_mark(each) for each in routes], own=_mark(written))

    def number_in(self, routes: list[dict[str, Any]], *, was: int) -> int | None:
        """Where the route that was opened is now, moved or changed. None if it is gone."""
        saw, marks = self.saw(), dict(enumerate(map(_mark, routes), 1))
        same = [number for number, mark in marks.items() if mark == saw.get("own")]
        changed = [number for number, mark in marks.items() if mark not in saw.get("routes", ())]
        found = same or changed
        return was if was in found else found[0] if len(found) == 1 or same else None

    def check_fit(self, config: Config) -> None:
        """Raise FormError if the route does not fit into the rest of the file."""
        fields = {}
        for key in ("model", "shadow") if self.shadow else ("model",):
            try:
                config.bundle(getattr(self, key))
            except ConfigError as error:
                fields[key] = str(error).removeprefix("routes.model: ")
        if not self.send_to:
            fields["send_to"] = "choose at least one peer to send the results to"
        for name in self.send_to:
            if name not in config.peers or not config.peers[name].takes_results:
                fields["send_to"] = f"the peer {name} has been removed, or has no port"
        if fields:
            raise FormError(fields=fields)

    def table(self, old: dict[str, Any]) -> dict[str, Any]:
        """The route as it is to be written. A default is written only where `old` has the key."""
        match = _parsed(self.conditions)
        beside = {key: match.pop(key) for key in BESIDE_MATCH if key in match}
        shadow = {"shadow": self.shadow} if self.shadow else {}
        values = {"model": self.model, **shadow, "match": match, **beside}
        values |= self.model_dump(include=set(PLAIN))
        values |= {k: v == "true" for k in ("report", "overlay") if (v := getattr(self, k))}
        if sorted(old.get("send_to", ())) == self.send_to:
            values["send_to"] = old["send_to"]
        validate(Route, values, dict.fromkeys(("match", *BESIDE_MATCH), "conditions"))
        return {k: v for k, v in values.items() if k in old or v != Route.model_fields[k].default}


def _mark(route: dict[str, Any]) -> str:
    return digest_of(route)[:12]


def _parsed(lines: str) -> dict[str, Any]:
    """A name needs no quotes here, even as `0008,0060` or `Sequence.CodeValue`."""
    conditions = {}
    for line in filter(str.strip, lines.splitlines()):
        name, _, value = line.partition("=")
        if (name := name.strip(" \t\"'")) in conditions:
            why = f'{name} has two conditions; for either of two values write ["A", "B"]'
            raise FormError(fields={"conditions": why})
        try:
            conditions[name] = tomllib.loads(f"value = {value}")["value"]
        except (ValueError, RecursionError):
            why = (
                f'cannot read the condition {line.strip()}: write it like Modality = "MR", '
                "with text in quotes"
            )
            raise FormError(fields={"conditions": why}) from None
    return conditions
