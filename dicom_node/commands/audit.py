"""`dicom-node audit`"""

import json
from typing import Annotated

import typer

from dicom_node.commands.ledger import local_time, open_ledger
from dicom_node.commands.options import DEFAULT_CONFIG, AsJson, ConfigPath


def audit(
    config: ConfigPath = DEFAULT_CONFIG,
    last: Annotated[int, typer.Option(min=1, max=10**9, help="How many events.")] = 100,
    search: Annotated[str, typer.Option(help="Only those with all of these words.")] = "",
    as_json: AsJson = False,
) -> None:
    """Print the audit trail: who sent, looked at, released, retried or changed what."""
    for event in reversed(open_ledger(config).audit.latest(last, text=search)):
        subject = f"job {event.job_id} " if event.job_id else ""
        line = f"{local_time(event.time)}  {event.actor}: {subject}{event.action}: {event.detail}"
        print(json.dumps(vars(event)) if as_json else line)
