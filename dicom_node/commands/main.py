"""The entry point. Each command imports what is slow inside its body, so `--help` is quick."""

import logging
import sqlite3
import sys
from typing import Annotated

import typer

from dicom_node import logs
from dicom_node.commands import corrections, jobs, peers, users
from dicom_node.commands.audit import audit
from dicom_node.commands.check import check
from dicom_node.commands.demo import demo
from dicom_node.commands.fetch import fetch
from dicom_node.commands.health import health
from dicom_node.commands.init import init
from dicom_node.commands.inspect import inspect
from dicom_node.commands.models import models
from dicom_node.commands.password import password
from dicom_node.commands.segment import segment
from dicom_node.commands.serve import serve, worker
from dicom_node.errors import ConfigError, NodeError
from dicom_node.identity import SOFTWARE_VERSION
from segmentation.bundle import BundleError

app = typer.Typer(
    help="A PACS node that segments what it is sent. Research software, not a medical device.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
TO_START = (demo, init, check, password, serve, worker)
for command in (*TO_START, inspect, segment, fetch, models, audit, health):
    app.command()(command)
app.add_typer(jobs.app, name="jobs")
app.add_typer(corrections.app, name="corrections")
app.add_typer(peers.app, name="peers")
app.add_typer(users.app, name="users")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(SOFTWARE_VERSION)
        raise typer.Exit


@app.callback()
def _before_any(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    logs.configure(logging.WARNING)


def main() -> None:
    try:
        app()
    except (NodeError, BundleError, sqlite3.OperationalError, OSError) as error:
        print(f"dicom-node: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, ConfigError | BundleError) else 1)
