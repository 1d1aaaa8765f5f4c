"""The console's process, which `serve` starts and supervises."""

import json
import logging
import os
import shutil
import socket
import ssl
import tempfile
import threading
import time
from pathlib import Path

import uvicorn

from dicom_node import logs
from dicom_node.config.web import Web
from dicom_node.errors import ConfigError, unforeseen
from dicom_node.ledger import Ledger
from dicom_node.process.children import settings_from_parent
from dicom_node.web.app import create_app
from dicom_node.web.console import Console
from dicom_node.web.proxy import behind_proxies

log = logging.getLogger("dicom_node.web")

NICENESS = 10
RETRY_SECONDS = 2
MOVING_SECONDS = 3  # for the page that follows an edit of [web] to load

# The socket stays open while its address is in use, so a browser waits out a change of [web].
Sockets = dict[tuple[str, int], socket.socket]


def main() -> None:
    os.nice(NICENESS)  # receiving and segmenting come first
    logs.configure()
    logging.getLogger("uvicorn.error").addFilter(_without_values)
    settings = json.loads(settings_from_parent())
    data_dir = Path(settings["data_dir"])
    _keep_uploads_in(data_dir / "uploads")
    console = Console(Path(settings["path"]), data_dir, Ledger(data_dir))
    sockets: Sockets = {}
    while _serve(console, sockets):
        pass


def _serve(console: Console, sockets: Sockets) -> bool:
    """Serve the console, and return True if it stopped because `[web]` has changed.

    The users' sessions outlast such a restart.
    """
    web, https, listening = _listen(console, sockets)
    advice = "" if console.users.usable() else ", shut until `dicom-node password` is run"
    log.info("the console is at %s%s", web.url, advice)
    running, has_moved = server(console, web, https), threading.Event()

    def follow_settings() -> None:
        while console.config().web in (web, None):
            time.sleep(1)
        time.sleep(MOVING_SECONDS)
        has_moved.set()
        running.should_exit = True

    threading.Thread(target=follow_settings, daemon=True).start()
    running.run([listening.dup()])
    return has_moved.is_set()


def server(console: Console, web: Web, https: ssl.SSLContext | None) -> uvicorn.Server:
    return uvicorn.Server(
        uvicorn.Config(
            behind_proxies(create_app(console, web), web),
            ssl_context_factory=(lambda *_: https) if https else None,
            proxy_headers=False,
            access_log=False,  # a search's address holds a patient ID
            log_config=None,
            server_header=False,
            ws="none",
            lifespan="off",
            timeout_graceful_shutdown=2,
        )
    )


def listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listening = socket.create_server((host, port), family=family)
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer waits 40 ms
    return listening


def _listen(console: Console, sockets: Sockets) -> tuple[Web, ssl.SSLContext | None, socket.socket]:
    """Say once what is in the way, and wait for it to go. The node works on meanwhile."""
    said = ""
    while True:
        web = console.config().web or Web()
        address = web.host, web.port
        for old in sockets.keys() - {address}:
            sockets.pop(old).close()
        try:
            https = web.https()
            sockets[address] = sockets.get(address) or listener(*address)
            return web, https, sockets[address]
        except (OSError, ConfigError) as error:
            why = str(getattr(error, "strerror", error)).partition(" (while")[0]
        if why != said:
            log.error("the console cannot listen at %s: %s", web.url, said := why)
        time.sleep(RETRY_SECONDS)


def _keep_uploads_in(folder: Path) -> None:
    """Images stay in the private data folder, and none outlives a crash."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    tempfile.tempdir = str(folder)


def _without_values(record: logging.LogRecord) -> bool:
    """An exception's message may quote a header or a search."""
    if record.exc_info and (error := record.exc_info[1]):
        record.msg, record.args, record.exc_info = (
            f"the console met an {unforeseen(error)}",
            (),
            None,
        )
    return True


if __name__ == "__main__":
    main()
