"""`dicom-node fetch`"""

import json
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from dicom_node.commands.options import DEFAULT_CONFIG, AsJson, ConfigPath, shell_user
from dicom_node.config.load import load_config
from dicom_node.ledger import Ledger

if TYPE_CHECKING:
    from dicom_node.backfill.query import Study

DAY = ["%Y-%m-%d", "%Y%m%d"]


def fetch(
    peer: Annotated[str, typer.Argument(metavar="PEER", help="The peer that has the studies.")],
    accession: Annotated[str, typer.Option(help="An accession number.")] = "",
    patient: Annotated[str, typer.Option(help="A patient ID.")] = "",
    since: Annotated[
        datetime | None, typer.Option(formats=DAY, metavar="DATE", help="The first study date.")
    ] = None,
    until: Annotated[
        datetime | None, typer.Option(formats=DAY, metavar="DATE", help="The last study date.")
    ] = None,
    modality: Annotated[str, typer.Option(help="Only studies with this modality.")] = "",
    limit: Annotated[int, typer.Option(min=1, help="Fetch nothing if more studies match.")] = 100,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list the studies.")] = False,
    config: ConfigPath = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Have a peer send earlier studies to the running node, behind its live work."""
    from dicom_node.backfill.archive import Archive
    from dicom_node.backfill.pull import pull
    from dicom_node.backfill.query import Query
    from dicom_node.backfill.search import find
    from dicom_node.sender.errors import PeerError

    site = load_config(config)
    query = Query(accession, patient, since and since.date(), until and until.date(), modality)
    archive, ledger, failed = Archive(site, peer), Ledger(site.node.data_dir), False
    studies = find(archive, query, limit=limit)
    if not studies:
        typer.echo(f"{peer} has no such study", err=True)
    for study in studies:
        state, reason = "found", " ".join(study.modalities)
        try:
            if not dry_run:
                state, reason = "fetched", pull(archive, study, ledger, actor=shell_user())
        except PeerError as error:
            state, reason, failed = "failed", str(error), True
        _report(study, state, reason, as_json=as_json)
    raise typer.Exit(int(failed))


def _report(study: "Study", state: str, reason: str, *, as_json: bool) -> None:
    record = {"study_uid": study.uid, "date": study.date, "state": state, "reason": reason}
    line = f"{state:7}  {study.date:8}  {study.uid}  {reason}"
    typer.echo(json.dumps(record) if as_json else line)
