"""`dicom-node password`"""

import sys

import typer

from dicom_node.commands.options import DEFAULT_CONFIG, ConfigPath, shell_user
from dicom_node.config.load import load_config
from dicom_node.errors import ConfigError
from dicom_node.ledger import Ledger
from dicom_node.web.password import PasswordFile


def password(config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Set the console's password, typed twice or read from standard input. All are logged out."""
    site = load_config(config)
    if sys.stdin.isatty():
        chosen = typer.prompt("New password", hide_input=True, confirmation_prompt=True)
    else:
        try:
            chosen = sys.stdin.buffer.readline().decode("utf-8-sig").rstrip("\r\n")
        except UnicodeDecodeError:
            raise ConfigError("the password is not UTF-8 text, so nobody could type it") from None
    ledger = Ledger(site.node.data_dir)
    PasswordFile(site.node.data_dir).set(chosen)
    ledger.audit.record(shell_user(), "configured", "set the console's password")
    where = f"The console is at {site.web.url}" if site.web else f"Add [web] to {config} to use it"
    print(f"The password is set. {where}")
