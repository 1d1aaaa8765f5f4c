"""`dicom-node health`"""

import typer

from dicom_node.commands.ledger import open_ledger
from dicom_node.commands.options import DEFAULT_CONFIG, ConfigPath
from dicom_node.ledger.health import problems


def health(config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Say whether the node is running and its work is moving. Exits with 1 if not."""
    found = problems(open_ledger(config))
    print("\n".join(found) or "ok")
    raise typer.Exit(int(bool(found)))
