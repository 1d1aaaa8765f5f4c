"""The options that commands share."""

import getpass
from collections.abc import Callable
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

Listing = Callable[..., None]


def run_by_default(app: typer.Typer) -> Callable[[Listing], Listing]:
    """Make a `list` subcommand the one that runs when no subcommand is named.

    A `--config` that comes before the subcommand is left in `context.obj`.
    """

    def register(listing: Listing) -> Listing:
        @app.callback(invoke_without_command=True)
        def default(
            context: typer.Context, config: ConfigPath = DEFAULT_CONFIG, as_json: AsJson = False
        ) -> None:
            context.obj = config
            if not context.invoked_subcommand:
                listing(context, as_json=as_json)

        return listing

    return register


def shell_user() -> str:
    """Who is running the command, for the audit trail."""
    try:
        return f"shell:{getpass.getuser()}"
    except (KeyError, OSError):  # a container's user may have no name
        return "shell"
