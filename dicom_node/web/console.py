"""What the pages share: the ledger, the settings, and who is there."""

from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request

from dicom_node.config.edit import Editor
from dicom_node.config.schema import Config, Node
from dicom_node.ledger import Ledger
from dicom_node.spool.folder import spool_root
from dicom_node.web.interrupted import AwaitingLogin
from dicom_node.web.logins import Logins, actor_at
from dicom_node.web.readers import Readers
from dicom_node.web.settings import Settings
from dicom_node.web.users import User, Users


class Console:
    def __init__(self, path: Path, data_dir: Path, ledger: Ledger) -> None:
        self.path = path
        self.data_dir = data_dir
        self.spool = spool_root(data_dir)
        self.ledger = ledger
        self.settings = Settings(path, ledger)
        self.users = Users(data_dir, ledger.audit)
        self.logins = Logins(self.users, ledger)
        self.awaiting_login = AwaitingLogin()
        self.readers = Readers(ledger)

    def config(self) -> Config:
        """What the node runs on, without its secrets."""
        return self.settings.config()

    @property
    def node(self) -> Node:
        return self.config().node


def console_of(request: Request) -> Console:
    return request.app.state.console


def cookie_name(request: Request) -> str:
    """A browser sends a host's cookies to all of its ports, so two consoles need two names."""
    return f"dicom-node-{request.app.state.web.port}"


def cookie_of(request: Request) -> str:
    return request.cookies.get(cookie_name(request), "")


def address_of(request: Request) -> str:
    """The browser's address, as a declared proxy reports it if there is one."""
    return request.client.host if request.client else ""


def user_of(request: Request) -> User:
    return request.state.user


def actor_of(request: Request) -> str:
    return actor_at(address_of(request), user_of(request))


def _editor(request: Request) -> Editor:
    console = console_of(request)
    return Editor(console.path, console.ledger, actor_of(request), may_name_variables=False)


TheConsole = Annotated[Console, Depends(console_of)]
TheEditor = Annotated[Editor, Depends(_editor)]
TheUser = Annotated[User, Depends(user_of)]
Actor = Annotated[str, Depends(actor_of)]
