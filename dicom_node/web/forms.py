"""What the forms of settings share: errors at their fields, and no edit undoing another."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Self, get_origin

from fastapi import Form, Request, Response
from pydantic import BaseModel, ValidationError

from dicom_node.errors import ConfigError
from dicom_node.web.console import console_of
from dicom_node.web.render import act

Field = Annotated[str, Form()]


@dataclass(frozen=True)
class Change:
    """A field that someone else has changed, and what the form now holds in it."""

    label: str
    was: object
    now: object
    is_overridden: bool


@dataclass
class FormError(ConfigError):
    """`fields` says what is wrong at each field, and `message` what is wrong with the whole."""

    message: str = ""
    fields: Mapping[str, str] = field(default_factory=dict)
    changes: list[Change] = field(default_factory=list)


class SettingsForm(BaseModel, str_strip_whitespace=True):
    """What was typed into a form. `seen` is JSON of what it was opened on."""

    LABELS: ClassVar[dict[str, str]]
    UNSHOWN: ClassVar[tuple[str, ...]] = ()  # `seen` has only a keyed digest of these

    seen: str = ""

    @classmethod
    def interrupted(cls, request: Request) -> Self | None:
        """What was typed here when the user's last session ended."""
        session = request.state.session
        if not (kept := session.interrupted) or kept.page != request.scope["path"]:
            return None
        session.interrupted = None
        lists = [key for key, own in cls.model_fields.items() if get_origin(own.annotation) is list]
        typed = {**kept.typed, **{key: kept.typed.getlist(key) for key in lists}}
        try:
            return cls.model_validate(typed) if kept.typed else None
        except ValidationError:
            return None

    def opened(self, **more: object) -> Self:
        """This form, remembering its own values and `more`."""
        values = self.model_dump(include=set(self.LABELS)) | more
        return self.model_copy(update={"seen": json.dumps(values)})

    def saw(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self.seen))
        except (ValueError, TypeError, RecursionError):
            return {}

    def replaces(self, secret: str) -> bool:
        """Whether a Save would not keep what the file has for this key of `UNSHOWN`."""
        return bool(getattr(self, secret))

    def check_against(self, current: Self) -> None:
        """Refuse if someone has changed the entry, and then hold both edits for a second Save."""
        base, theirs, changes = self.saw(), current.saw(), []
        self.seen = current.seen
        for key, label in self.LABELS.items():
            if (was := base.get(key)) == (now := theirs[key]):
                continue
            if key in self.UNSHOWN:
                changes.append(Change(label, "(secret)", "(changed)", self.replaces(key)))
                continue
            is_overridden = getattr(self, key) not in (was, now)
            if not is_overridden:
                setattr(self, key, now)
            changes.append(Change(label, was, now, is_overridden))
        if changes:
            raise FormError("someone changed this while you had it open", changes=changes)


SESSION_ENDED = FormError("your session had ended; check the form, and save again")


@contextmanager
def at_field(name: str) -> Iterator[None]:
    """Whatever is refused inside is said at this field."""
    try:
        yield
    except ConfigError as error:
        raise FormError(fields={name: str(error)}) from None


def validate(model: type[BaseModel], table: Mapping[str, Any], field_of: Mapping[str, str]) -> None:
    """Raise what the configuration's schema finds, at the fields that `field_of` gives its keys."""
    try:
        model.model_validate(table)
    except ValidationError as error:
        fields: dict[str, str] = {}
        for found in error.errors():
            key, *inner = map(str, found["loc"] or [""])
            message = found["msg"].removeprefix("Value error, ").replace("Input should", "it must")
            name = field_of.get(key, key)
            about = inner[:1] if key == "match" else [key] if key and name != key else []
            fields.setdefault(name, ": ".join([*about, message]))
        raise FormError(fields.pop("", ""), fields) from None


def save(
    request: Request, edit: Callable[[], str], show: Callable[[FormError], Response], *, then: str
) -> Response:
    """Make an edit of the file, or else show the form again with what was typed."""
    try:
        done = with_hand_edits(request, edit)
    except FormError as error:
        return show(error)
    except ConfigError as error:
        return show(FormError(str(error)))
    return act(request, lambda: done, then=then)


def with_hand_edits(request: Request, edit: Callable[[], str]) -> str:
    """The node reads the whole file, so an edit also applies those that were made by hand."""
    by_hand = ", ".join(console_of(request).settings.edited())
    return edit() + (by_hand and f", along with the file’s other edits ({by_hand})")
