"""Logging in and out."""

import re
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Request, Response
from fastapi.responses import RedirectResponse

from dicom_node.web.console import TheConsole, address_of, console_of
from dicom_node.web.guard import check_token
from dicom_node.web.logins import ThrottledError
from dicom_node.web.render import page

router = APIRouter()

Field = Annotated[str, Form()]


@router.get("/login")
def login_form(request: Request, then: str = "/") -> Response:
    if hasattr(request.state, "session"):
        return _go_to(then)
    return _form(request, then)


@router.post("/login")
def log_in(
    request: Request, console: TheConsole, password: Field = "", then: Field = "/"
) -> Response:
    try:
        if not console.logins.check(password, address_of(request)):
            return _form(request, then, "that is not the password", status=401)
    except ThrottledError as error:
        response = _form(request, then, str(error), status=429)
        response.headers["Retry-After"] = str(error.seconds)
        return response
    session, response = console.logins.open(address_of(request)), _go_to(then)
    secure = request.scope["scheme"] == "https"
    response.set_cookie(console.cookie, session.key, secure=secure, httponly=True, samesite="lax")
    return response


@router.post("/logout", dependencies=[Depends(check_token)])
def log_out(request: Request, console: TheConsole) -> Response:
    console.logins.close(request.state.session)
    response = _go_to("/login")
    response.delete_cookie(console.cookie)
    return response


def _form(request: Request, then: str, error: str = "", *, status: int = 200) -> Response:
    is_set = console_of(request).logins.password.read() is not None
    return page(request, "login.html", status=status, then=then, error=error, is_set=is_set)


def _go_to(path: str) -> Response:
    """Never to another site."""
    return RedirectResponse(path if re.fullmatch(r"(/[\w-]+)+", path, re.ASCII) else "/jobs", 303)
