"""What a request must pass before a page sees it, or its body is read. The default is no."""

import hmac
import re
from base64 import b64decode
from collections.abc import Awaitable, Callable
from urllib.parse import urlencode

from fastapi import HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse

from dicom_node.config.values import is_loopback
from dicom_node.web.console import address_of, console_of, cookie_of, user_of
from dicom_node.web.interrupted import Interrupted
from dicom_node.web.logins import ThrottledError
from dicom_node.web.proxy import signed_on_name
from dicom_node.web.render import REFRESH, is_api, refusal

OPEN = ("/healthz", "/metrics")
BEFORE_LOGIN = ("/login", "/static/console.css", "/static/icon.svg")
RELAYED = ("Forwarded", "X-Forwarded-For", "X-Real-IP")  # signs of a proxy that rewrites the Host
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


async def guard(request: Request, page: Callable[[Request], Awaitable[Response]]) -> Response:
    is_open = request.scope["path"] in OPEN
    refused = None if is_open else await run_in_threadpool(_refuse, request)
    if not (refused or is_open or _may_pass(request)):
        refused = await _to_login(request)
    response = refused or await page(request)
    response.headers.update(HEADERS)
    return response


async def check_token(request: Request) -> None:
    """A form must carry its session's token, which no other site can read."""
    if request.method == "POST":
        given, session = str((await request.form()).get("csrf_token")), request.state.session
        if not hmac.compare_digest(given.encode(), session.token.encode()):
            request.state.interrupted = form = await Interrupted.of(request)
            session.interrupted = form if form.typed else None
            raise HTTPException(403, "that form belongs to an earlier login, so nothing was done")


def check_admin(request: Request) -> None:
    if not user_of(request).is_admin:
        raise HTTPException(403, "that is for admins, and you are a reviewer")


def _refuse(request: Request) -> Response | None:
    """Return a refusal, or None to let the request in.

    It also notes the request's user and session.
    """
    if not _is_private(request):
        why = "away from its own host, the console opens only over HTTPS"
        return refusal(request, 403, f"{why}, directly or through a proxy listed in [web] proxies")
    source = request.headers.get("Sec-Fetch-Site", "same-origin")
    if request.method != "GET" and source != "same-origin":
        return refusal(request, 403, "that request came from another site")
    console = console_of(request)
    if not (name := signed_on_name(request)):
        session = console.logins.find(cookie_of(request))
    elif user := console.users.find(name):
        session = console.logins.sign_on(user, address_of(request))
    elif request.scope["path"].startswith("/static/"):
        return None
    else:
        return refusal(request, 403, f"{name[:64]} is not a user here: ask an admin to add you")
    if session:
        request.state.session, request.state.user = session, session.user
        if REFRESH not in request.headers:
            session.active = console.ledger.now()
        return None
    return _refuse_script(request) if is_api(request) else None


def _may_pass(request: Request) -> bool:
    return hasattr(request.state, "user") or request.scope["path"] in BEFORE_LOGIN


async def _to_login(request: Request) -> Response:
    wanted = request.url.path
    if request.method != "GET":
        wanted = "/"
        if (cookie := cookie_of(request)) and request.scope["path"] != "/logout":
            console_of(request).awaiting_login.keep(cookie, await Interrupted.of(request))
    return RedirectResponse(f"/login?{urlencode({'then': wanted})}", 303)


def _is_private(request: Request) -> bool:
    """The host's name counts too: another name means an undeclared proxy, or DNS rebinding."""
    asked_for = re.sub(r":\d+$", "", request.headers.get("Host", ""))
    local = is_loopback(address_of(request)) and is_loopback(asked_for)
    relayed = any(header in request.headers for header in RELAYED)
    return (local and not relayed) or request.scope["scheme"] == "https"


def _refuse_script(request: Request) -> Response | None:
    """A script gives a user's name and password by HTTP Basic."""
    scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
    try:
        given = b64decode(encoded).decode() if scheme.lower() == "basic" else ""
    except ValueError:
        given = ""
    name, _, password = given.partition(":")
    logins = console_of(request).logins
    try:
        if password and (user := logins.check(name, password, address_of(request))):
            request.state.user = user
            return None
    except ThrottledError as error:
        return refusal(request, 429, str(error), {"Retry-After": str(error.seconds)})
    challenge = {"WWW-Authenticate": 'Basic realm="dicom-node", charset="UTF-8"'}
    return refusal(request, 401, "give a user's name and password, by HTTP Basic", challenge)
