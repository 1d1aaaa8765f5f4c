"""DCMTK as the sender and the PACS, since it costs less of the cores than any in Python."""

import os
import subprocess
from pathlib import Path

from kit.needs import program
from kit.peers import LOOPBACK, Server, free_port


def store(files: list[Path], port: int, *, called: str = "ADAPTSEG", senders: int = 1) -> None:
    command = [
        program("storescu"),
        "-R",
        "-xy",
        "-aet",
        "PACS",
        "-aec",
        called,
        LOOPBACK,
        str(port),
    ]
    environment = os.environ | {"TCP_NODELAY": "1"}
    running = [
        subprocess.Popen([*command, *files[number::senders]], env=environment)
        for number in range(senders)
    ]
    if any([process.wait() for process in running]):  # noqa: C419 - wait for all
        raise RuntimeError("storescu failed")


def sink(folder: Path) -> Server:
    """A PACS that acknowledges everything and keeps nothing."""
    port = free_port()
    return Server(folder, [program("storescp"), "--ignore", "-pdu", 131072, port], port)
