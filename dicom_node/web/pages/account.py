"""A user's own password."""

from fastapi import APIRouter, Request, Response

from dicom_node.errors import ConfigError
from dicom_node.web.console import Actor, TheConsole, TheUser, address_of
from dicom_node.web.forms import Field, FormError, at_field
from dicom_node.web.logins import Notice, ThrottledError
from dicom_node.web.pages.login import start_session
from dicom_node.web.render import page
from dicom_node.web.users import Hash

router = APIRouter(prefix="/account")


@router.get("")
def account(request: Request) -> Response:
    return page(request, "account.html")


@router.post("/password")
def change_password(
    request: Request,
    console: TheConsole,
    user: TheUser,
    actor: Actor,
    old: Field = "",
    new: Field = "",
    again: Field = "",
) -> Response:
    try:
        if not console.logins.check(user.name, old, address_of(request)):
            raise FormError(fields={"old": "that is not your password"})
        with at_field("new"):
            if new != again:
                raise ConfigError("the two new passwords differ")
            console.users.set_password(user.name, hashed := Hash.new(new), actor=actor)
    except ThrottledError as error:
        return page(request, "account.html", status=429, error=FormError(str(error)))
    except FormError as error:
        return page(request, "account.html", error=error)
    response = start_session(request, user.model_copy(update={"password": hashed}), then="/account")
    request.state.session.notice = Notice("your password is changed, and your other sessions ended")
    return response
