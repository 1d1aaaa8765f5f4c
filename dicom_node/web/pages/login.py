"""Logging in and out."""

import re
from urllib.parse import quote

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse

from dicom_node.web.console import TheConsole, address_of, console_of, cookie_name, cookie_of
from dicom_node.web.forms import Field
from dicom_node.web.guard import check_token
from dicom_node.web.logins import Notice, ThrottledError
from dicom_node.web.render import page
from dicom_node.web.users import User

router = APIRouter()


@router.get("/login")
def login_form(request: Request, then: str = "/") -> Response:
    if hasattr(request.state, "session"):
        return RedirectResponse(_within(then, request.state.user), 303)
    return _form(request, then)


@router.post("/login")
def log_in(
    request: Request, console: TheConsole, name: Field = "", password: Field = "", then: Field = "/"
) -> Response:
    try:
        user = console.logins.check(name, password, address_of(request))
    except ThrottledError as error:
        response = _form(request, then, name, str(error), status=429)
        response.headers["Retry-After"] = str(error.seconds)
        return response
    if user is None:
        return _form(request, then, name, "that is not the name or the password", status=401)
    if (interrupted := console.awaiting_login.take(cookie_of(request))) is None:
        return start_session(request, user, then=_within(then, user))
    response = start_session(request, user, then=quote(interrupted.page))
    if interrupted.typed:
        request.state.session.interrupted = interrupted
    else:
        request.state.session.notice = Notice(interrupted.message, ok=False)
    return response


@router.post("/logout", dependencies=[Depends(check_token)])
def log_out(request: Request, console: TheConsole) -> Response:
    console.logins.close(request.state.session)
    console.readers.leave(request.state.user.name)
    response = RedirectResponse("/login", 303)
    response.delete_cookie(cookie_name(request))
    return response


def start_session(request: Request, user: User, *, then: str) -> Response:
    request.state.session = session = console_of(request).logins.open(user, address_of(request))
    response, secure = RedirectResponse(then, 303), request.scope["scheme"] == "https"
    response.set_cookie(
        cookie_name(request), session.key, secure=secure, httponly=True, samesite="lax"
    )
    return response


def home_of(user: User) -> str:
    return "/jobs" if user.is_admin else "/review"


def _form(
    request: Request, then: str, name: str = "", why: str = "", *, status: int = 200
) -> Response:
    console = console_of(request)
    return page(
        request,
        "login.html",
        status=status,
        then=then,
        name=name,
        why=why,
        is_set=bool(console.users.usable()),
        is_interrupted=console.awaiting_login.peek(cookie_of(request)) is not None,
    )


def _within(path: str, user: User) -> str:
    """Return `path` if it is a page of the console, and otherwise the user's home page."""
    return path if re.fullmatch(r"(/[\w-]+)+", path, re.ASCII) else home_of(user)
