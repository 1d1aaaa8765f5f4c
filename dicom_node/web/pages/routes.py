"""The routes, in the order in which they are tried."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from dicom_node.config.schema import Config
from dicom_node.errors import ConfigError
from dicom_node.planning.unreachable import unreachable
from dicom_node.records import digest_of
from dicom_node.web.console import TheConsole, TheEditor, console_of
from dicom_node.web.forms import SESSION_ENDED, Field, FormError, save, with_hand_edits
from dicom_node.web.pages import trial
from dicom_node.web.pages.route_form import RouteForm
from dicom_node.web.render import act, page
from segmentation.bundle import shipped_bundles

router = APIRouter(prefix="/routes")

Typed = Annotated[RouteForm, Form()]


@router.get("")
def list_routes(request: Request, console: TheConsole, editor: TheEditor) -> Response:
    config, seen, never = console.config(), "", {}
    with suppress(ConfigError):  # a bad edit by hand, which the page's banner explains
        never = _unreachable(config)
        if "routes" not in console.settings.edited():  # or these numbers are not the file's
            seen = editor.routes_version()
    return page(
        request,
        "routes.html",
        config=config,
        seen=seen,
        unreachable=never,
        unfinished=console.ledger.statistics.unfinished_by_model(),
        limits=trial.LIMITS,
    )


@router.get("/new")
def new_route(request: Request) -> Response:
    typed = RouteForm.interrupted(request)
    return _form(request, typed, SESSION_ENDED) if typed else _form(request, RouteForm())


@router.post("/new")
def add_route(request: Request, console: TheConsole, editor: TheEditor, form: Typed) -> Response:
    def add() -> str:
        form.check_fit(console.settings.file())
        return editor.add_route(form.table({}))

    return save(request, add, partial(_form, request, form), then="/routes")


@router.get("/{number}/edit")
def edit_route(request: Request, editor: TheEditor, number: int) -> Response:
    if typed := RouteForm.interrupted(request):
        return _form(request, typed, SESSION_ENDED, number=number)
    editor.route(number)
    return _form(request, RouteForm.showing(editor.written()["routes"], number), number=number)


@router.post("/{number}/edit")
def change_route(
    request: Request, console: TheConsole, editor: TheEditor, number: int, form: Typed
) -> Response:
    now: int | None = number

    def change() -> str:
        nonlocal now
        routes = editor.written()["routes"]
        if (now := form.number_in(routes, was=number)) is None:
            raise FormError("someone has removed or replaced this route; Save adds it again")
        form.check_against(RouteForm.showing(routes, now))
        form.check_fit(console.settings.file())
        return editor.change_route(now, form.table(routes[now - 1]), seen=digest_of(routes))

    return save(request, change, lambda why: _form(request, form, why, number=now), then="/routes")


@router.post("/{number}/remove")
def remove_route(request: Request, editor: TheEditor, number: int, seen: Field = "") -> Response:
    return _reorder(request, partial(editor.remove_route, number, seen=seen))


@router.post("/{number}/raise")
def raise_route(request: Request, editor: TheEditor, number: int, seen: Field = "") -> Response:
    return _reorder(request, partial(editor.raise_route, number, seen=seen))


def _reorder(request: Request, edit: Callable[[], str]) -> Response:
    return act(request, partial(with_hand_edits, request, edit), then="/routes")


def _unreachable(config: Config) -> dict[int, int]:
    return unreachable(
        config.routes, [config.bundles[each.model].manifest for each in config.routes]
    )


def _form(
    request: Request, form: RouteForm, error: FormError | None = None, *, number: int | None = None
) -> Response:
    """`number` is None for a route that is to be added."""
    config = console_of(request).config()
    with suppress(ConfigError):
        config = console_of(request).settings.file()
    routed = (route.model for route in config.routes)
    return page(
        request,
        "route.html",
        form=form,
        number=number,
        models=dict.fromkeys([*(each.path.name for each in shipped_bundles()), *routed]),
        peers={name: peer for name, peer in config.peers.items() if peer.takes_results},
        error=error,
    )
