"""`dicom-node peers`"""

import json
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dicom_node.commands.ledger import open_ledger
from dicom_node.commands.options import (
    AsJson,
    LateConfigPath,
    run_by_default,
    shell_user,
)
from dicom_node.config.load import load_config
from dicom_node.config.peer import SECRETS

if TYPE_CHECKING:
    from dicom_node.config.edit import Editor

app = typer.Typer(help="List, add, remove and echo peers. A running node follows at once.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="What routes call the peer.")]


class SegForm(StrEnum):
    VIEWER = "viewer"
    STRICT = "strict"


@run_by_default(app)
@app.command("list")
def list_peers(
    context: typer.Context, config: LateConfigPath = None, as_json: AsJson = False
) -> None:
    """List the peers. Tokens and passwords are never shown."""
    site = load_config(config or context.obj)
    width = max(map(len, site.peers), default=0)
    for name, peer in site.peers.items():
        if as_json:
            print(json.dumps({"name": name} | peer.model_dump(mode="json", exclude={*SECRETS})))
        else:
            print(f"{name:{width}}  {peer.address}{'' if peer.takes_results else ' (only sends)'}")
    if not site.peers and not as_json:
        print("There are no peers: `dicom-node peers add` adds one.")


@app.command()
def add(
    context: typer.Context,
    name: Name,
    ae_title: Annotated[str | None, typer.Option(help="Its AE title.")] = None,
    host: Annotated[str | None, typer.Option(help="Its host name or IP address.")] = None,
    port: Annotated[int | None, typer.Option(help="Left out: it only sends.")] = None,
    also_from: Annotated[
        list[str] | None, typer.Option(help="Another address or network that it calls from.")
    ] = None,
    tls: Annotated[bool | None, typer.Option(help="Left out: on if [tls] is set.")] = None,
    url: Annotated[str | None, typer.Option(help="A DICOMweb root, instead of the above.")] = None,
    token: Annotated[
        str | None, typer.Option(help="The url's bearer token, best as '${VARIABLE}'.")
    ] = None,
    user: Annotated[str | None, typer.Option(help="The url's user, for HTTP Basic.")] = None,
    password: Annotated[
        str | None, typer.Option(help="That user's password, best as '${VARIABLE}'.")
    ] = None,
    seg_form: Annotated[SegForm | None, typer.Option(help="Of a photograph's SEG.")] = None,
    config: LateConfigPath = None,
) -> None:
    """Add a DICOM peer, or a DICOMweb destination."""
    values = {
        "ae_title": ae_title,
        "host": host,
        "port": port,
        "also_from": also_from or None,
        "tls": tls,
        "url": url,
        "token": token,
        "user": user,
        "password": password,
        "seg_form": seg_form and seg_form.value,
    }
    given = {key: value for key, value in values.items() if value is not None}
    print(_editor(config or context.obj).add_peer(name, given))


@app.command()
def remove(context: typer.Context, name: Name, config: LateConfigPath = None) -> None:
    """Remove a peer that no route sends to."""
    print(_editor(config or context.obj).remove_peer(name))


@app.command()
def echo(context: typer.Context, name: Name, config: LateConfigPath = None) -> None:
    """Call a peer, and explain a failure."""
    from dicom_node.sender import destination

    editor = _editor(config or context.obj)
    editor.peer(name)
    site = load_config(editor.path)
    destination.echo(site, name)
    print(f"{name} ({site.peers[name].address}) answers")


def _editor(config: Path) -> "Editor":
    from dicom_node.config.edit import Editor

    return Editor(config, open_ledger(config), shell_user())
