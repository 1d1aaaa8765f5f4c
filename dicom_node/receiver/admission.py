"""Who may call: the called title, the calling title, the host and TLS are all checked."""

import socket
from ipaddress import ip_address

from dicom_node.config.peer import Peer
from dicom_node.config.schema import Config
from dicom_node.receiver.negotiation import Caller, Rejection


class RefusedError(Exception):
    """The caller is turned away. It is sent `rejection`, and the message is for the admin."""

    def __init__(self, rejection: Rejection, reason: str) -> None:
        super().__init__(reason)
        self.rejection = rejection


def peers_titled(calling_ae: str, called_ae: str, config: Config) -> dict[str, Peer]:
    """The peers that a caller with these titles may be. Raises RefusedError if there is none."""
    if called_ae not in config.node.titles:
        raise RefusedError(
            Rejection.CALLED_TITLE,
            f"it called {called_ae}, but this node is {' or '.join(config.node.titles)}",
        )
    named = {name: peer for name, peer in config.peers.items() if peer.ae_title == calling_ae}
    if not named:
        raise RefusedError(Rejection.CALLING_TITLE, "no peer has this AE title")
    return named


def admit(caller: Caller, config: Config) -> None:
    named = peers_titled(caller.calling_ae, caller.called_ae, config)
    here = [peer for peer in named.values() if _may_call_from(peer, caller.host)]
    if not here:
        hosts = ", ".join(f"peer {name} is at {peer.host}" for name, peer in named.items())
        raise RefusedError(Rejection.CALLING_TITLE, f"it called from another host: {hosts}")
    if not caller.tls and all(config.uses_tls(peer) for peer in here):
        raise RefusedError(Rejection.NO_REASON, "this peer must use TLS, and called without it")


def _may_call_from(peer: Peer, host: str) -> bool:
    address = ip_address(host)
    if any(address in network for network in peer.also_from):
        return True
    try:
        known = socket.getaddrinfo(peer.host, None, type=socket.SOCK_STREAM)
    except socket.gaierror:
        return False
    return any(ip_address(entry[4][0]) == address for entry in known)
