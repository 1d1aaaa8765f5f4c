"""What the node and its commands tell each other: the latest message of each kind."""

from dataclasses import dataclass
from enum import StrEnum

from dicom_node.ledger.database import Database


class Signal(StrEnum):
    HEARTBEAT = "heartbeat"  # from the node; its text lists what the node knows to be wrong
    RELOAD = "reload"  # to the node: read the configuration again
    RELOADED = "reloaded"  # from the node; its text is why it refused, or empty
    SETTINGS = "settings"  # from the node; its text is what it runs on, without secrets


@dataclass(frozen=True)
class Message:
    time: float = 0
    text: str = ""


class Signals:
    def __init__(self, db: Database) -> None:
        self._db = db

    def send(self, signal: Signal, text: str = "") -> None:
        self._db.run("REPLACE INTO signals VALUES (?, ?, ?)", signal, self._db.now(), text)

    def withdraw(self, signal: Signal) -> None:
        self._db.run("DELETE FROM signals WHERE name = ?", signal)

    def latest(self, signal: Signal) -> Message:
        rows = self._db.run("SELECT time, text FROM signals WHERE name = ?", signal)
        return Message(**rows[0]) if rows else Message()
