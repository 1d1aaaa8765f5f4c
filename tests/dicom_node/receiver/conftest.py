import threading
from pathlib import Path

import pytest
import tomlkit

from dicom_node.config.load import parse_config
from dicom_node.ledger import Ledger
from dicom_node.receiver.intake import Intake
from dicom_node.receiver.server import Receiver
from dicom_node.receiver.sessions import Sessions
from dicom_node.spool.folder import Spool
from kit.nodes import merged
from kit.peers import LOOPBACK, eventually, free_port


class Scp:
    """The receiver alone, in this process, on a real socket."""

    def __init__(self, folder):
        self.port, self.ledger, self.sessions = free_port(), Ledger(folder), Sessions()
        self.spool = Spool.take_over(folder)
        self.intake = Intake(self.spool, self.ledger)
        self._settings = {
            "node": {"port": self.port},
            "peers": {"pacs": {"ae_title": "PACS", "host": LOOPBACK}},
            "limits": {"free_disk_mb": 1},
        }
        self.configure()
        self.completions = threading.Semaphore(0)
        self.receiver = Receiver(
            lambda: self.config,
            intake=self.intake,
            ledger=self.ledger,
            sessions=self.sessions,
            on_complete=self.completions.release,
        )

    def configure(self, **tables):
        self._settings = merged(self._settings, tables)
        self.config = parse_config(tomlkit.dumps(self._settings), Path("node.toml"))

    def stored(self):
        return [self.spool.root / path for path in self.ledger.arrivals.paths()]

    def files(self):
        return list(self.spool.root.glob("*/*.dcm"))

    def refusal(self):
        return eventually(self.ledger.audit.refusals, 20)[0]


@pytest.fixture
def scp(tmp_path):
    scp = Scp(tmp_path)
    scp.receiver.start()
    yield scp
    scp.receiver.stop()
