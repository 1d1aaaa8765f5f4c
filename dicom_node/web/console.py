"""What the pages share: the ledger, the logins and the configuration of the moment."""

from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request

from dicom_node.config.edit import Editor
from dicom_node.config.load import load_config
from dicom_node.config.schema import Config
from dicom_node.errors import ConfigError
from dicom_node.ledger import Ledger
from dicom_node.ledger.signals import Signal
from dicom_node.web.logins import Logins, actor_at
from dicom_node.web.password import PasswordFile


class Console:
    def __init__(self, path: Path, config: Config, ledger: Ledger) -> None:
        """`config` holds the `[node]` and `[web]` tables that the node runs on."""
        self.path = path
        self.ledger = ledger
        self.node = config.node
        self.logins = Logins(PasswordFile(config.node.data_dir), ledger)
        # A browser sends a host's cookies to all of its ports, so two consoles need two names.
        self.cookie = f"dicom-node-{config.web.port if config.web else 0}"
        self._started = ledger.now()
        self._config, self._fault = config, ""
        self._stamp: tuple[float, int] | None = None

    def config(self) -> Config:
        """The file's settings, or the last sound ones after a bad edit by hand."""
        if (stamp := self._file_stamp()) != self._stamp:
            try:
                config = load_config(self.path)
                _ = config.bundles
                self._config, self._fault = config, ""
            except ConfigError as error:
                self._fault = str(error)
            self._stamp = stamp
        return self._config

    def unapplied(self) -> str:
        """Why the node is not running on the file as it stands. Empty if it is."""
        self.config()
        if self._fault:
            return f"the node keeps its old settings: {self._fault}"
        reloaded = self.ledger.signals.latest(Signal.RELOADED)
        edited, _ = self._file_stamp()
        if edited > max(self._started, reloaded.time):
            return f"{self.path.name} has been edited since the node read it"
        if reloaded.time > self._started and reloaded.text:
            return f"the node keeps its old settings: {reloaded.text}"
        return ""

    def _file_stamp(self) -> tuple[float, int]:
        try:
            found = self.path.stat()
        except OSError:
            return 0, 0
        return found.st_mtime, found.st_ctime_ns


def console_of(request: Request) -> Console:
    return request.app.state.console


def address_of(request: Request) -> str:
    """The browser's address, as a declared proxy reports it if there is one."""
    return request.client.host if request.client else ""


def _actor(request: Request) -> str:
    return actor_at(address_of(request))


def _editor(request: Request) -> Editor:
    console = console_of(request)
    return Editor(console.path, console.ledger, _actor(request))


TheConsole = Annotated[Console, Depends(console_of)]
TheEditor = Annotated[Editor, Depends(_editor)]
Actor = Annotated[str, Depends(_actor)]
