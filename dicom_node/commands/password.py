"""`dicom-node password`"""

import sys
from typing import Annotated

import typer

from dicom_node.commands.options import DEFAULT_CONFIG, ConfigPath, shell_user
from dicom_node.config.load import load_config
from dicom_node.config.schema import Config
from dicom_node.errors import ConfigError
from dicom_node.ledger import Ledger
from dicom_node.web.users import FIRST_USER, Hash, Role, Users


def password(
    name: Annotated[str, typer.Argument(help="The user.")] = FIRST_USER,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Set a console user's password, typed twice or read from standard input, and log them out.

    The user `admin` is added if there is none.
    """
    site = load_config(config)
    users, chosen = users_of(site), read_password()
    if name == FIRST_USER and users.find(name) is None:
        users.add(name, Role.ADMIN, chosen, actor=shell_user())
    else:
        users.set_password(name, chosen, actor=shell_user())
    where = f"The console is at {site.web.url}" if site.web else f"Add [web] to {config} to use it"
    print(f"The password is set. {where}")


def users_of(site: Config) -> Users:
    return Users(site.node.data_dir, Ledger(site.node.data_dir).audit)


def read_password() -> Hash:
    if sys.stdin.isatty():
        return Hash.new(typer.prompt("New password", hide_input=True, confirmation_prompt=True))
    try:
        return Hash.new(sys.stdin.buffer.readline().decode("utf-8-sig").rstrip("\r\n"))
    except UnicodeDecodeError:
        raise ConfigError("the password is not UTF-8 text, so nobody could type it") from None
