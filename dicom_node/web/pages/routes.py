"""The routes, in the order in which they are tried."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from dicom_node.errors import ConfigError
from dicom_node.web.console import TheConsole, TheEditor, console_of
from dicom_node.web.pages import trial
from dicom_node.web.pages.route_form import RouteForm
from dicom_node.web.render import act, page
from segmentation.bundle import shipped_bundles

router = APIRouter(prefix="/routes")

Typed = Annotated[RouteForm, Form()]
Seen = Annotated[str, Form()]


@router.get("")
def list_routes(request: Request, console: TheConsole, editor: TheEditor) -> Response:
    try:
        seen = editor.routes_version()
    except ConfigError:  # a bad edit by hand, which the page's banner explains
        seen = ""
    return page(request, "routes.html", config=console.config(), seen=seen, limits=trial.LIMITS)


@router.get("/new")
def new_route(request: Request) -> Response:
    return _form(request, RouteForm(), number=None)


@router.post("/new")
def add_route(request: Request, editor: TheEditor, form: Typed) -> Response:
    try:
        done = editor.add_route(form.table({}))
    except ConfigError as error:
        return _form(request, form, number=None, error=str(error))
    return act(request, lambda: done, then="/routes")


@router.get("/{number}/edit")
def edit_route(request: Request, editor: TheEditor, number: int) -> Response:
    seen = editor.routes_version()
    return _form(request, RouteForm.showing(editor.route(number), seen=seen), number=number)


@router.post("/{number}/edit")
def change_route(request: Request, editor: TheEditor, number: int, form: Typed) -> Response:
    try:
        done = editor.change_route(number, form.table(editor.route(number)), seen=form.seen)
    except ConfigError as error:
        return _form(request, form, number=number, error=str(error))
    return act(request, lambda: done, then="/routes")


@router.post("/{number}/remove")
def remove_route(request: Request, editor: TheEditor, number: int, seen: Seen = "") -> Response:
    return act(request, partial(editor.remove_route, number, seen=seen), then="/routes")


@router.post("/{number}/raise")
def raise_route(request: Request, editor: TheEditor, number: int, seen: Seen = "") -> Response:
    return act(request, partial(editor.raise_route, number, seen=seen), then="/routes")


def _form(request: Request, form: RouteForm, *, number: int | None, error: str = "") -> Response:
    config = console_of(request).config()
    return page(
        request,
        "route.html",
        status=400 if error else 200,
        form=form,
        number=number,
        models=dict.fromkeys([*(each.path.name for each in shipped_bundles()), *config.bundles]),
        peers={name: peer for name, peer in config.peers.items() if peer.takes_results},
        error=error,
    )
