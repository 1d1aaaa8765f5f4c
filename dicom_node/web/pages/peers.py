"""Peers, and the callers that were refused."""

import re
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from dicom_node.config.values import is_loopback
from dicom_node.errors import NodeError
from dicom_node.web.console import Console, TheConsole, TheEditor, console_of
from dicom_node.web.forms import SESSION_ENDED, Field, FormError, save, with_hand_edits
from dicom_node.web.pages.peer_form import PeerForm
from dicom_node.web.render import act, page

router = APIRouter(prefix="/peers")

Typed = Annotated[PeerForm, Form()]


@router.get("")
def list_peers(request: Request, console: TheConsole) -> Response:
    config = console.config()
    return page(
        request,
        "peers.html",
        config=config,
        is_local=is_loopback(config.node.host),
        waiting=console.ledger.statistics.waiting_for_peers(),
        refusals=console.ledger.audit.refusals(),
        names={(peer.ae_title, peer.host): name for name, peer in config.peers.items()},
    )


@router.get("/new")
def new_peer(request: Request, console: TheConsole, ae_title: str = "", host: str = "") -> Response:
    """Filled in from a refused caller, if one is given."""
    if typed := PeerForm.interrupted(request):
        return _form(request, typed, SESSION_ENDED)
    name = stem = re.sub(r"\W+", "-", ae_title.lower(), flags=re.ASCII).strip("-")
    number = 1
    while name in console.config().peers:
        name = f"{stem}-{(number := number + 1)}"
    return _form(request, PeerForm(name=name, ae_title=ae_title, host=host))


@router.post("/new")
def add_peer(request: Request, console: TheConsole, editor: TheEditor, form: Typed) -> Response:
    def add() -> str:
        form.check_fit(console.settings.file(), is_new=True)
        return editor.add_peer(form.name, form.table({}))

    return save(request, add, partial(_form, request, form), then="/peers")


@router.get("/{name}/edit")
def edit_peer(request: Request, editor: TheEditor, name: str) -> Response:
    if typed := PeerForm.interrupted(request):
        return _form(request, typed, SESSION_ENDED, name=name)
    return _form(request, PeerForm.showing(name, editor.peer(name)), name=name)


@router.post("/{name}/edit")
def change_peer(
    request: Request, console: TheConsole, editor: TheEditor, name: str, form: Typed
) -> Response:
    form.name, is_gone = name, False

    def change() -> str:
        nonlocal is_gone
        if (old := editor.written()["peers"].get(name)) is None:
            is_gone = True
            kept = (key for key in form.stored_secrets if not form.replaces(key))
            lost = "".join(f", without its {key} unless you type that" for key in kept)
            raise FormError(f"someone has removed this peer; Save adds it again{lost}")
        form.check_against(PeerForm.showing(name, old))
        form.check_fit(console.settings.file(), is_new=False)
        return editor.change_peer(name, form.table(old), seen=old)

    def show(error: FormError) -> Response:
        return _form(request, form, error, name=None if is_gone else name)

    return save(request, change, show, then="/peers")


@router.post("/{name}/remove")
def remove_peer(
    request: Request, console: TheConsole, editor: TheEditor, name: str, seen: Field = ""
) -> Response:
    def remove() -> str:
        peer = console.settings.file().peers.get(name)
        if seen and peer and seen != peer.address:
            raise NodeError(f"the peer {name} has changed since you saw it, so it was not removed")
        return editor.remove_peer(name)

    return act(request, partial(with_hand_edits, request, remove), then="/peers")


@router.post("/{name}/echo")
def echo_peer(request: Request, console: TheConsole, name: str) -> Response:
    return act(request, partial(_echo, console, name), then="/peers")


def _echo(console: Console, name: str) -> str:
    from dicom_node.sender.destination import echo  # large, and often never needed

    try:
        echo(config := console.settings.with_secrets_of(name), name)
    except NodeError as error:
        raise NodeError(f"the echo of {name} failed: {error}") from None
    return f"the echo succeeded: {name} ({config.peers[name].address}) answers"


def _form(
    request: Request, form: PeerForm, error: FormError | None = None, *, name: str | None = None
) -> Response:
    """`name` is None for a peer that is to be added."""
    return page(
        request,
        "peer.html",
        form=form,
        name=name,
        stored=form.stored_secrets if name else (),
        has_tls=console_of(request).config().tls is not None,
        error=error,
    )
