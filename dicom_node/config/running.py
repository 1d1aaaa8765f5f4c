"""The settings that the node runs on, which it tells the console through the ledger."""

from typing import Any, Literal, Self

from dicom_node.config.peer import SECRETS
from dicom_node.config.schema import Config
from dicom_node.ledger import Ledger
from dicom_node.ledger.signals import Signal
from dicom_node.records import Record, digest_of


class Running(Record):
    """A configuration without its secrets.

    Attributes:
        tables: The settings, with a placeholder for each secret.
        digests: One for each table and each peer, which covers its secrets too.
        models: The digest of each bundle, by the name that its route gives.
    """

    format: Literal[1] = 1
    tables: dict[str, Any]
    digests: dict[str, str]
    models: dict[str, str]

    @classmethod
    def of(cls, config: Config) -> Self:
        parts = config.model_dump(mode="json")
        parts |= {f"peers.{name}": peer for name, peer in parts.pop("peers").items()}
        tables = config.model_dump(mode="json", exclude_none=True, exclude={"queue"})
        for peer in tables["peers"].values():
            peer.update({key: "hidden" for key in SECRETS if peer.get(key)})
        return cls(
            tables=tables,
            digests={name: digest_of(part) for name, part in parts.items()},
            models={name: bundle.digest for name, bundle in config.every_bundle.items()},
        )

    def differences(self, other: "Running") -> list[str]:
        """The names of the tables and peers that are not the same in both."""
        ours, theirs = self.digests, other.digests
        return [name for name in ours | theirs if ours.get(name) != theirs.get(name)]


def publish(config: Config, ledger: Ledger) -> None:
    ledger.signals.send(Signal.SETTINGS, Running.of(config).model_dump_json())


def published(ledger: Ledger) -> Running | None:
    """Return the settings that the node runs on, or None if no node has run on this ledger yet."""
    text = ledger.signals.latest(Signal.SETTINGS).text
    return Running.model_validate_json(text) if text else None
