"""The console's process, which `serve` starts and supervises."""

import json
import logging
import os
import shutil
import socket
import ssl
import tempfile
import time
from pathlib import Path

import uvicorn

from dicom_node import logs
from dicom_node.config.schema import Config
from dicom_node.config.web import Web
from dicom_node.errors import ConfigError, unforeseen
from dicom_node.ledger import Ledger
from dicom_node.process.children import settings_from_parent
from dicom_node.web.app import create_app
from dicom_node.web.console import Console

log = logging.getLogger("dicom_node.web")

NICENESS = 10
RETRY_SECONDS = 2


def main() -> None:
    os.nice(NICENESS)  # receiving and segmenting come first
    logs.configure()
    logging.getLogger("uvicorn.error").addFilter(_without_values)
    settings = json.loads(settings_from_parent())
    config = Config.model_validate(settings["config"])
    web, data_dir = config.web or Web(), config.node.data_dir
    _keep_uploads_in(data_dir / "uploads")
    console = Console(Path(settings["path"]), config, Ledger(data_dir))
    console.config()
    https, listening = _listen(web)
    advice = "" if console.logins.password.read() else ", shut until `dicom-node password` is run"
    log.info("the console is at %s%s", web.url, advice)
    server(console, web, https).run([listening])


def server(console: Console, web: Web, https: ssl.SSLContext | None) -> uvicorn.Server:
    return uvicorn.Server(
        uvicorn.Config(
            create_app(console),
            ssl_context_factory=(lambda *_: https) if https else None,
            proxy_headers=bool(web.proxies),
            forwarded_allow_ips=list(map(str, web.proxies)),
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


def _listen(web: Web) -> tuple[ssl.SSLContext | None, socket.socket]:
    """Say once what is in the way, and wait for it to go. The node works on meanwhile."""
    said = ""
    while True:
        try:
            return web.https(), listener(web.host, web.port)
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
