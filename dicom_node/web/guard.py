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
from dicom_node.web.console import address_of, console_of
from dicom_node.web.logins import ThrottledError
from dicom_node.web.render import REFRESH, is_api, refusal

OPEN = ("/healthz", "/metrics")
BEFORE_LOGIN = ("/login", "/static/console.css", "/static/icon.svg")
RELAYED = ("Forwarded", "X-Forwarded-For", "X-Real-IP")  # signs of a proxy that rewrites the Host
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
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
    response = refused or await page(request)
    response.headers.update(HEADERS)
    return response


async def check_token(request: Request) -> None:
    """A form must carry its session's token, which no other site can read."""
    if request.method == "POST":
        given = str((await request.form()).get("csrf_token"))
        if not hmac.compare_digest(given.encode(), request.state.session.token.encode()):
            raise HTTPException(403, "that form is out of date: open its page again")


def _refuse(request: Request) -> Response | None:
    if not _is_private(request):
        why = "away from its own host, the console opens only over HTTPS"
        return refusal(request, 403, f"{why}, directly or through a proxy listed in [web] proxies")
    source = request.headers.get("Sec-Fetch-Site", "same-origin")
    if request.method != "GET" and source != "same-origin":
        return refusal(request, 403, "that request came from another site")
    console = console_of(request)
    if session := console.logins.find(request.cookies.get(console.cookie, "")):
        request.state.session = session
        if REFRESH not in request.headers:
            session.active = console.ledger.now()
        return None
    if is_api(request):
        return _refuse_script(request)
    if request.scope["path"] in BEFORE_LOGIN:
        return None
    wanted = request.url.path if request.method == "GET" else "/"
    return RedirectResponse(f"/login?{urlencode({'then': wanted})}", 303)


def _is_private(request: Request) -> bool:
    """The host's name counts too: another name means an undeclared proxy, or DNS rebinding."""
    asked_for = re.sub(r":\d+$", "", request.headers.get("Host", ""))
    local = is_loopback(address_of(request)) and is_loopback(asked_for)
    relayed = any(header in request.headers for header in RELAYED)
    return (local and not relayed) or request.scope["scheme"] == "https"


def _refuse_script(request: Request) -> Response | None:
    """HTTP Basic, with any user name."""
    scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
    try:
        password = (
            b64decode(encoded).decode().partition(":")[2] if scheme.lower() == "basic" else ""
        )
    except ValueError:
        password = ""
    try:
        if password and console_of(request).logins.check(password, address_of(request)):
            return None
    except ThrottledError as error:
        return refusal(request, 429, str(error), {"Retry-After": str(error.seconds)})
    challenge = {"WWW-Authenticate": 'Basic realm="dicom-node", charset="UTF-8"'}
    return refusal(request, 401, "give the console's password, by HTTP Basic", challenge)
