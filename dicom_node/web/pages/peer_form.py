"""A peer as a form, and back."""

import hmac
import re
import secrets
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import StringConstraints

from dicom_node.config.edit import NO_VARIABLES, newly_named_variable
from dicom_node.config.peer import SECRETS, Peer
from dicom_node.config.schema import Config
from dicom_node.web.forms import FormError, SettingsForm, validate

_KEY = secrets.token_bytes()


class PeerForm(SettingsForm):
    """A stored token or password never goes to the browser: an empty field keeps it."""

    LABELS: ClassVar = {
        "kind": "Kind",
        "ae_title": "AE title",
        "host": "Host",
        "port": "Port",
        "also_from": "Also calls from",
        "tls": "TLS",
        "url": "URL",
        "token": "Bearer token",
        "user": "User",
        "password": "Password",
        "seg_form": "A photograph’s SEG",
    }
    UNSHOWN: ClassVar = tuple(sorted(SECRETS))

    name: str = ""
    kind: Literal["dicom", "dicomweb"] = "dicom"
    ae_title: str = ""
    host: str = ""
    port: str = ""
    also_from: str = ""
    tls: Literal["", "true", "false"] = ""
    url: str = ""
    token: str = ""
    drop_token: bool = False
    user: str = ""
    password: Annotated[str, StringConstraints(strip_whitespace=False)] = ""
    drop_password: bool = False
    seg_form: str = "viewer"

    @classmethod
    def showing(cls, name: str, written: dict[str, Any]) -> Self:
        shown = {key: str(value) for key, value in written.items() if key not in SECRETS} | {
            "name": name,
            "kind": "dicomweb" if "url" in written else "dicom",
            "also_from": ", ".join(written.get("also_from", ())),
            "tls": str(written.get("tls", "")).lower(),
        }
        marks = {key: _mark(written.get(key, "")) for key in SECRETS}
        return cls.model_validate(shown).opened(**marks)

    @property
    def stored_secrets(self) -> list[str]:
        """The keys of those that the peer had when the form was opened."""
        return [key for key in self.UNSHOWN if self.saw().get(key)]

    def table(self, old: dict[str, Any]) -> dict[str, Any]:
        """The peer as it is to be written, in place of `old`. Raises FormError."""
        values = self._dicomweb(old) if self.kind == "dicomweb" else self._dicom()
        if self.seg_form != "viewer" or "seg_form" in old:
            values["seg_form"] = self.seg_form
        table = {key: value for key, value in values.items() if value not in ("", [])}
        if key := newly_named_variable(old, table):
            raise FormError(fields={key: NO_VARIABLES})
        validate(Peer, table, {"": "url" if self.kind == "dicomweb" else ""})
        return table

    def replaces(self, secret: str) -> bool:
        return super().replaces(secret) or getattr(self, f"drop_{secret}")

    def check_fit(self, config: Config, *, is_new: bool) -> None:
        """Raise FormError if the peer does not fit into the rest of the file."""
        fields = {}
        if is_new and self.name in config.peers:
            fields["name"] = f"there is a peer named {self.name} already"
        elif not re.fullmatch(r"\w[\w-]{0,63}", self.name):
            fields["name"] = "a peer's name is letters, digits, _ and -"
        if self.kind == "dicom":
            if self.tls == "true" and config.tls is None:
                fields["tls"] = "that needs a [tls] table in the file"
            if not self.port and any(self.name in route.send_to for route in config.routes):
                fields["port"] = "a route sends to this peer, so it needs a port"
        if fields:
            raise FormError(fields=fields)

    def _dicom(self) -> dict[str, Any]:
        self._require("ae_title", "host")
        if self.port and not (re.fullmatch("[0-9]{1,5}", self.port) and 0 < int(self.port) < 2**16):
            raise FormError(fields={"port": "a port is a number from 1 to 65535"})
        return {
            "ae_title": self.ae_title,
            "host": self.host,
            "port": self.port and int(self.port),
            "also_from": self.also_from.replace(",", " ").split(),
            "tls": self.tls and self.tls == "true",
        }

    def _dicomweb(self, old: dict[str, Any]) -> dict[str, Any]:
        self._require("url")
        values = {"url": self.url, "user": self.user}
        for key in self.UNSHOWN:
            kept = "" if self.replaces(key) else old.get(key, "")
            if kept and self.url != old["url"]:
                why = f"give the {key} again, or drop it: it was meant for another URL"
                raise FormError(fields={key: why})
            values[key] = getattr(self, key) or kept
        return values

    def _require(self, *keys: str) -> None:
        if missing := [key for key in keys if not getattr(self, key)]:
            raise FormError(fields=dict.fromkeys(missing, "this kind of peer needs one"))


def _mark(secret: str) -> str:
    return secret and hmac.digest(_KEY, secret.encode(), "sha256").hex()
