"""Opening the ledger for a command, and showing its times."""

from datetime import datetime
from pathlib import Path

from dicom_node.config.load import load_config
from dicom_node.ledger import Ledger


def open_ledger(config: Path) -> Ledger:
    return Ledger(load_config(config).node.data_dir)


def local_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).isoformat(" ", "seconds")
