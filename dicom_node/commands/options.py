"""The options that commands share."""

import getpass
from pathlib import Path
from typing import Annotated

import typer

DEFAULT_CONFIG = Path("dicom-node.toml")

ConfigPath = Annotated[
    Path, typer.Option("--config", "-c", envvar="DICOM_NODE_CONFIG", help="The configuration file.")
]
LateConfigPath = Annotated[
    Path | None, typer.Option("--config", "-c", help="The configuration file.")
]
OptionalConfigPath = Annotated[
    Path | None,
    typer.Option("--config", "-c", help="Use this file's routes, not those that `init` writes."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]


def shell_user() -> str:
    """Who is running the command, for the audit trail."""
    try:
        return f"shell:{getpass.getuser()}"
    except (KeyError, OSError):  # a container's user may have no name
        return "shell"
