"""The console's users, for admins."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from dicom_node.errors import ConfigError
from dicom_node.web.console import Actor, TheConsole, console_of, user_of
from dicom_node.web.forms import Field, FormError, at_field
from dicom_node.web.render import act, page
from dicom_node.web.users import Hash, Role, check_name

router = APIRouter(prefix="/users")

Chosen = Annotated[Role, Form()]


@router.get("")
def list_users(request: Request) -> Response:
    return _page(request)


@router.post("/new")
def add_user(
    request: Request,
    console: TheConsole,
    actor: Actor,
    name: Field = "",
    role: Chosen = Role.REVIEWER,
    password: Field = "",
) -> Response:
    try:
        with at_field("name"):
            check_name(name := name.strip())
        with at_field("password"):
            is_optional = request.app.state.web.user_header
            hashed = None if is_optional and not password else Hash.new(password)
        with at_field("name"):
            done = console.users.add(name, role, hashed, actor=actor)
    except FormError as error:
        return _page(request, name, role, error)
    return act(request, lambda: done, then="/users")


@router.post("/{name}/role")
def change_role(
    request: Request, console: TheConsole, actor: Actor, name: str, role: Chosen = Role.REVIEWER
) -> Response:
    return _to_another(request, name, lambda: console.users.set_role(name, role, actor=actor))


@router.post("/{name}/password")
def reset_password(
    request: Request, console: TheConsole, actor: Actor, name: str, password: Field = ""
) -> Response:
    return _to_another(
        request, name, lambda: console.users.set_password(name, Hash.new(password), actor=actor)
    )


@router.post("/{name}/remove")
def remove_user(request: Request, console: TheConsole, actor: Actor, name: str) -> Response:
    return _to_another(request, name, lambda: console.users.remove(name, actor=actor))


def _to_another(request: Request, name: str, change: Callable[[], str]) -> Response:
    """Admins can't remove or demote themselves, so that one is left."""

    def checked() -> str:
        if console_of(request).users.find(name) == user_of(request):
            raise ConfigError("that is you: ask another admin, or use `dicom-node users`")
        return change()

    return act(request, checked, then="/users")


def _page(
    request: Request, name: str = "", role: Role = Role.REVIEWER, error: FormError | None = None
) -> Response:
    return page(
        request,
        "users.html",
        users=console_of(request).users.all(),
        has_sign_on=bool(request.app.state.web.user_header),
        name=name,
        role=role,
        error=error,
    )
