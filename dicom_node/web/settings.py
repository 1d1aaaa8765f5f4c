"""What the node runs on, and how its configuration file differs from that."""

import threading
from pathlib import Path

from dicom_node.config.load import parse_config, read_config_text
from dicom_node.config.running import Running, published
from dicom_node.config.schema import Config
from dicom_node.errors import ConfigError
from dicom_node.ledger import Ledger
from dicom_node.ledger.signals import Signal


class Settings:
    """Pages show `config`, whatever has become of the file. Contents are compared, never times."""

    def __init__(self, path: Path, ledger: Ledger) -> None:
        self.path = path
        self._ledger = ledger
        self._lock = threading.Lock()
        self._file: tuple[str, Config, Running] | None = None  # as it last was when it was sound
        self._shown: tuple[Running, Config] | None = None

    def running(self) -> Running:
        """Until a node has said what it runs on, that is the file."""
        if said := published(self._ledger):
            return said
        try:
            return self._read()[1]
        except ConfigError:
            if self._file is None:
                raise
            return self._file[2]

    def config(self) -> Config:
        """The running settings, with a placeholder for each secret."""
        running, shown = self.running(), self._shown
        if shown is None or shown[0] != running:
            base = {"base": self.path.absolute().parent}
            self._shown = shown = running, Config.model_validate(running.tables, context=base)
        return shown[1]

    def with_secrets_of(self, peer: str) -> Config:
        """The file's settings, provided that it describes this peer as the node knows it."""
        if {f"peers.{peer}", "tls"} & set(self.edited()):
            raise ConfigError(f"{self.path.name} has other settings for it: apply the file first")
        return self.file()

    def file(self) -> Config:
        """What the file says, which is what edits start from. Raises ConfigError if unsound."""
        return self._read()[0]

    def edited(self) -> list[str]:
        """The tables and peers in which the file differs. Raises ConfigError if it is unsound."""
        return self.running().differences(self._read()[1])

    def unapplied(self) -> str:
        """Why the node is not running on the file as it stands. Empty if it is."""
        try:
            edited = self.edited()
        except ConfigError as error:
            return f"the node keeps its old settings, which these pages show: {error}"
        refused = self._ledger.signals.latest(Signal.RELOADED)
        is_news = refused.text and refused.time >= self._ledger.signals.latest(Signal.SETTINGS).time
        refusal = f"the node refused its last reload: {refused.text}" if is_news else ""
        if not edited:
            return refusal
        return (
            f"{self.path.name} has been edited since the node read it ({', '.join(edited)}); "
            f"these pages show what the node runs on{refusal and '; '}{refusal}"
        )

    def _read(self) -> tuple[Config, Running]:
        with self._lock:
            text = read_config_text(self.path)
            if self._file is None or self._file[0] != text:
                config = parse_config(text, self.path)
                self._file = text, config, Running.of(config)
            return self._file[1:]
