"""`dicom-node serve` and `dicom-node worker`"""

import os
import signal
import threading
from typing import Annotated

import typer

from dicom_node import logs
from dicom_node.commands.options import DEFAULT_CONFIG, ConfigPath
from dicom_node.config.broker import broker_url
from dicom_node.config.load import load_config
from dicom_node.errors import ConfigError

SPOOL_SECONDS = 15  # a worker may be started a moment before its node


def serve(config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Run the node. SIGHUP reloads the configuration; SIGTERM or Ctrl-C stops it cleanly."""
    stop, reload = _as_a_service()

    from dicom_node.node import serve as node
    from dicom_node.node.site import Site

    node.serve(Site(config), stop=stop, reload=reload)


def worker(
    config: ConfigPath = DEFAULT_CONFIG,
    model: Annotated[
        list[str] | None,
        typer.Option(help="Take only this model's jobs, named as in a route. May be repeated."),
    ] = None,
) -> None:
    """Run one more worker, on any host that reaches the node's Redis and its spool."""
    stop, _ = _as_a_service()

    from dicom_node.process.children import Children
    from dicom_node.spool.folder import Spool
    from dicom_node.worker.settings import DRAIN_SECONDS, worker_program

    site = load_config(config)
    if site.queue.broker is None:
        raise ConfigError("queue.broker is not set; without Redis, raise queue.workers instead")
    broker_url(site.queue.broker)
    if not (bundles := [site.bundle(name) for name in model] if model else site.bundles.values()):
        raise ConfigError("there are no routes, so there is no model to work on")
    Spool.wait_for(site.node.data_dir, seconds=SPOOL_SECONDS)
    children, wanted = Children(), {"the worker": worker_program(site, bundles)}
    while not stop.wait(0.25):
        children.keep(wanted)
    children.stop(DRAIN_SECONDS)


def _as_a_service() -> tuple[threading.Event, threading.Event]:
    """Log, keep new files private, and turn signals into events: to stop, and to reload."""
    logs.configure()
    os.umask(0o077)
    stop, reload = threading.Event(), threading.Event()
    events = {signal.SIGTERM: stop, signal.SIGINT: stop, signal.SIGHUP: reload}

    def on_signal(number: int, _frame: object) -> None:
        # From a thread, as the main one may hold the event's lock when the signal comes.
        threading.Thread(target=events[signal.Signals(number)].set).start()

    for number in events:
        signal.signal(number, on_signal)
    return stop, reload
