"""Two hosts on one machine: network namespaces joined by a cable, with no route elsewhere."""

import ctypes
import secrets
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from kit.needs import program

CLONE_NEWNET = 0x40000000


def ip(*arguments):
    subprocess.run([program("ip"), *arguments], check=True, capture_output=True)


class Host:
    def __init__(self, address):
        self.name, self.address = f"dicom-node-{secrets.token_hex(4)}", address

    def plug_in(self):
        ip("-n", self.name, "address", "add", f"{self.address}/24", "dev", "cable")

    def unplug(self):
        """What is sent to it is then lost, and no connection is told."""
        ip("-n", self.name, "address", "flush", "dev", "cable")

    @contextmanager
    def entered(self):
        """The sockets, threads and processes that this thread makes meanwhile are this host's."""
        with Path("/proc/thread-self/ns/net").open() as before:
            with Path("/run/netns", self.name).open() as own:
                _enter(own)
            try:
                yield
            finally:
                _enter(before)


@contextmanager
def two_hosts():
    """Raises CalledProcessError without the right to make namespaces."""
    one, other = Host("192.0.2.1"), Host("192.0.2.2")
    with ExitStack() as made:
        for host in (one, other):
            ip("netns", "add", host.name)
            made.callback(ip, "netns", "delete", host.name)
        ends = ("cable", "type", "veth", "peer", "cable", "netns", other.name)
        ip("-n", one.name, "link", "add", *ends)
        for host in (one, other):
            host.plug_in()
            for device in ("lo", "cable"):
                ip("-n", host.name, "link", "set", device, "up")
        yield one, other


def _enter(namespace):
    assert ctypes.CDLL(None).setns(namespace.fileno(), CLONE_NEWNET) == 0
