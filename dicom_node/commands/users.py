"""`dicom-node users`"""

import json
from pathlib import Path
from typing import Annotated

import typer

from dicom_node.commands.options import (
    AsJson,
    LateConfigPath,
    run_by_default,
    shell_user,
)
from dicom_node.commands.password import read_password, users_of
from dicom_node.config.load import load_config
from dicom_node.web.users import Role, Users, check_name

app = typer.Typer(help="List, add and remove the console's users. It follows at once.")

Name = Annotated[str, typer.Argument(metavar="NAME")]


@run_by_default(app)
@app.command("list")
def list_users(
    context: typer.Context, config: LateConfigPath = None, as_json: AsJson = False
) -> None:
    """List the users and their roles."""
    known = _users(context, config).all()
    width = max((len(user.name) for user in known), default=0)
    for user in known:
        if as_json:
            print(json.dumps(user.model_dump(include={"name", "role"})))
        else:
            how = "" if user.password else " (single sign-on only)"
            print(f"{user.name:{width}}  {user.role}{how}")
    if not known and not as_json:
        print("There are no users: `dicom-node users add` adds one.")


@app.command()
def add(
    context: typer.Context,
    name: Name,
    role: Annotated[Role, typer.Option(help="A reviewer changes no settings.")] = Role.REVIEWER,
    no_password: Annotated[
        bool, typer.Option("--no-password", help="Let them in only by single sign-on.")
    ] = False,
    config: LateConfigPath = None,
) -> None:
    """Add a user, whose password is typed twice or read from standard input."""
    known = _users(context, config)
    print(
        known.add(
            check_name(name), role, None if no_password else read_password(), actor=shell_user()
        )
    )


@app.command()
def remove(context: typer.Context, name: Name, config: LateConfigPath = None) -> None:
    """Remove a user, which ends their sessions."""
    print(_users(context, config).remove(name, actor=shell_user()))


def _users(context: typer.Context, config: Path | None) -> Users:
    return users_of(load_config(config or context.obj))
