"""Peers, and the callers that were refused."""

import re
from functools import partial
from typing import Annotated, Any, Literal, Self

from fastapi import APIRouter, Form, Request, Response
from pydantic import BaseModel

from dicom_node.config.schema import Config
from dicom_node.config.values import is_loopback
from dicom_node.errors import ConfigError, NodeError
from dicom_node.web.console import TheConsole, TheEditor, console_of
from dicom_node.web.render import act, page

router = APIRouter(prefix="/peers")


class PeerForm(BaseModel, str_strip_whitespace=True):
    """What was typed. The configuration's own schema judges it."""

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
    seg_form: str = "viewer"

    @classmethod
    def showing(cls, name: str, written: dict[str, Any]) -> Self:
        """A token never goes to the browser."""
        shown = {key: str(value) for key, value in written.items() if key != "token"} | {
            "name": name,
            "kind": "dicomweb" if "url" in written else "dicom",
            "also_from": ", ".join(written.get("also_from", ())),
            "tls": str(written.get("tls", "")).lower(),
        }
        return cls.model_validate(shown)

    def table(self, old: dict[str, Any]) -> dict[str, Any]:
        """The peer as it is to be written, in place of `old`."""
        values: dict[str, Any]
        if self.kind == "dicomweb":
            kept = "" if self.drop_token or self.token else old.get("token", "")
            if kept and self.url != old["url"]:
                raise ConfigError("give the token again, or drop it: it was meant for another URL")
            values = {"url": self.url, "token": self.token or kept}
        else:
            values = {
                "ae_title": self.ae_title,
                "host": self.host,
                "port": int(self.port) if re.fullmatch("[0-9]{1,9}", self.port) else self.port,
                "also_from": self.also_from.replace(",", " ").split(),
                "tls": self.tls and self.tls == "true",
            }
        if self.seg_form != "viewer" or "seg_form" in old:
            values["seg_form"] = self.seg_form
        return {key: value for key, value in values.items() if value not in ("", [])}


Typed = Annotated[PeerForm, Form()]


@router.get("")
def list_peers(request: Request, console: TheConsole) -> Response:
    config = console.config()
    return page(
        request,
        "peers.html",
        config=config,
        is_local=is_loopback(console.node.host),
        refusals=console.ledger.audit.refusals(),
        names={(peer.ae_title, peer.host): name for name, peer in config.peers.items()},
    )


@router.get("/new")
def new_peer(request: Request, console: TheConsole, ae_title: str = "", host: str = "") -> Response:
    """Filled in from a refused caller, if one is given."""
    name = stem = re.sub(r"\W+", "-", ae_title.lower(), flags=re.ASCII).strip("-")
    number = 1
    while name in console.config().peers:
        name = f"{stem}-{(number := number + 1)}"
    return _form(request, PeerForm(name=name, ae_title=ae_title, host=host), old=None)


@router.post("/new")
def add_peer(request: Request, editor: TheEditor, form: Typed) -> Response:
    try:
        done = editor.add_peer(form.name, form.table({}))
    except ConfigError as error:
        return _form(request, form, old=None, error=str(error))
    return act(request, lambda: done, then="/peers")


@router.get("/{name}/edit")
def edit_peer(request: Request, editor: TheEditor, name: str) -> Response:
    old = editor.peer(name)
    return _form(request, PeerForm.showing(name, old), old=old)


@router.post("/{name}/edit")
def change_peer(request: Request, editor: TheEditor, name: str, form: Typed) -> Response:
    old = editor.peer(name)
    try:
        done = editor.change_peer(name, form.table(old))
    except ConfigError as error:
        return _form(request, form.model_copy(update={"name": name}), old=old, error=str(error))
    return act(request, lambda: done, then="/peers")


@router.post("/{name}/remove")
def remove_peer(request: Request, editor: TheEditor, name: str) -> Response:
    return act(request, partial(editor.remove_peer, name), then="/peers")


@router.post("/{name}/echo")
def echo_peer(request: Request, console: TheConsole, name: str) -> Response:
    return act(request, partial(_echo, console.config(), name), then="/peers")


def _echo(config: Config, name: str) -> str:
    from dicom_node.sender.destination import echo  # large, and often never needed

    try:
        echo(config, name)
    except NodeError as error:
        raise NodeError(f"the echo of {name} failed: {error}") from None
    return f"the echo succeeded: {name} ({config.peers[name].address}) answers"


def _form(
    request: Request, form: PeerForm, *, old: dict[str, Any] | None, error: str = ""
) -> Response:
    return page(
        request,
        "peer.html",
        status=400 if error else 200,
        form=form,
        is_new=old is None,
        has_token="token" in (old or {}),
        has_tls=console_of(request).config().tls is not None,
        error=error,
    )
