"""A peer of either kind."""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from pathlib import Path

from pydicom.uid import UID

from dicom_node.config.peer import Peer
from dicom_node.config.schema import Config
from dicom_node.sender import dimse, stow
from dicom_node.sender.errors import UnreachableError

Store = Callable[[Path, UID], str]  # a file and its SOP class; gives the peer's warning, if any


def connect(config: Config, name: str, classes: Collection[str]) -> AbstractContextManager[Store]:
    peer = _destination(config, name)
    return (stow if peer.url else dimse).connect(config, peer, classes)


def echo(config: Config, name: str) -> None:
    """Return if the peer answers. Otherwise raise PeerError, with the cause and its remedy."""
    peer = _destination(config, name)
    (stow if peer.url else dimse).echo(config, peer)


def _destination(config: Config, name: str) -> Peer:
    if name not in config.peers:
        raise UnreachableError(f"no peer is named {name}")
    if not config.peers[name].takes_results:
        raise UnreachableError("it has no port, so it can only send to this node")
    return config.peers[name]
