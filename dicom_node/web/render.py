"""Making responses. Templates escape every value, so a sender's text stays text."""

import time
from collections.abc import Callable, Mapping
from datetime import datetime
from http import HTTPStatus

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from dicom_node.errors import NodeError
from dicom_node.identity import SOFTWARE_VERSION
from dicom_node.ledger.health import problems
from dicom_node.web.console import console_of
from dicom_node.web.logins import Notice

REFRESH = "X-Refresh"  # the header on what a page asks for by itself, with no person behind it


def page(request: Request, template: str, *, status: int = 0, **values: object) -> Response:
    """Before a login, a page is told nothing about the node. One with an `error` is a 400."""
    status = status or (400 if values.get("error") else 200)
    frame: dict[str, object] = {"session": None, "error": None, "path": request.scope["path"]}
    frame["query"] = request.query_params
    if session := getattr(request.state, "session", None):
        console = console_of(request)
        frame |= {
            "session": session,
            "node": console.node,
            "problems": problems(console.ledger),
            "unapplied": session.user.is_admin and console.settings.unapplied(),
            "held": len(console.ledger.search.held()),
            "notice": None,
            "zone": time.strftime("%Z"),
        }
        if REFRESH not in request.headers:
            frame["notice"], session.notice = session.notice, None
    return HTMLResponse(_templates.get_template(template).render(frame | values), status)


def act(request: Request, action: Callable[[], str], *, then: str) -> Response:
    """Do something, and go to a page that says what came of it."""
    try:
        notice = Notice(action())
    except NodeError as error:
        notice = Notice(str(error), ok=False)
    return tell(request, notice, then=then)


def tell(request: Request, notice: Notice, *, then: str) -> Response:
    request.state.session.notice = notice
    return RedirectResponse(then, 303)


def refusal(
    request: Request, status: int, why: str, headers: Mapping[str, str] | None = None
) -> Response:
    title, back = HTTPStatus(status).phrase, getattr(request.state, "interrupted", None)
    response = (
        JSONResponse({"error": why}, status)
        if is_api(request) or "application/json" in request.headers.get("Accept", "")
        else page(request, "refusal.html", status=status, why=why, title=title, back=back)
    )
    response.headers.update(headers or {})
    return response


def is_api(request: Request) -> bool:
    return request.scope["path"].startswith("/api/")


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 10 else f"{max(seconds, 0):.2f} s"


def _sentence(text: str) -> str:
    """The node's messages are written to follow a colon."""
    start = text[:1].upper() if text.partition(" ")[0].isalpha() else text[:1]  # not a peer's name
    return start + text[1:] + ("" if text.endswith((".", "?")) else ".")


_templates = Environment(
    loader=PackageLoader("dicom_node.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals["version"] = SOFTWARE_VERSION
_templates.filters |= {
    "moment": lambda seconds, form="%Y-%m-%d %H:%M:%S": f"{datetime.fromtimestamp(seconds):{form}}",
    "duration": _duration,
    "sentence": _sentence,
    "figure": lambda value: f"{value:,.1f}" if value >= 1 else f"{value:.2g}",
    "thousands": "{:,}".format,
    "counted": lambda number, noun: f"{number:,} {noun}{'' if number == 1 else 's'}",
}
