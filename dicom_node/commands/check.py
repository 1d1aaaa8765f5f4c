"""`dicom-node check`"""

import os
import shutil
from collections.abc import Callable, Iterator
from functools import partial

import typer

from dicom_node.commands.options import DEFAULT_CONFIG, ConfigPath
from dicom_node.config.load import load_config
from dicom_node.config.ready import ready
from dicom_node.config.schema import Config
from dicom_node.errors import ConfigError, NodeError
from segmentation.bundle import Bundle


def check(config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Validate the configuration, load its models and echo each peer."""
    site = ready(load_config(config))
    print(f"ok      {config}: {len(site.peers)} peer(s), {len(site.routes)} route(s)")
    failed = False
    for subject, attempt in _checks(site):
        try:
            print(f"ok      {subject}: {attempt()}", flush=True)
        except ConfigError:
            raise
        except NodeError as error:
            print(f"FAILED  {subject}: {error}", flush=True)
            failed = True
    raise typer.Exit(int(failed))


def _checks(site: Config) -> Iterator[tuple[str, Callable[[], str]]]:
    yield f"data folder {site.node.data_dir}", partial(_data_folder, site)
    for name, bundle in site.every_bundle.items():
        yield f"model {name}", partial(_model, bundle)
    if site.queue.broker:
        yield "broker", partial(_broker, site)
    for name, peer in site.peers.items():
        yield f"peer {name} ({peer.address})", partial(_peer, site, name)


def _data_folder(site: Config) -> str:
    folder = next(
        path for path in (site.node.data_dir, *site.node.data_dir.parents) if path.exists()
    )
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise NodeError(f"{folder} is not a folder that this user can write to")
    if (free := shutil.disk_usage(folder).free >> 20) < site.limits.free_disk_mb:
        raise NodeError(f"only {free} MB is free, less than limits.free_disk_mb")
    return f"{free >> 10} GB free"


def _model(bundle: Bundle) -> str:
    from segmentation.segmenter import load_segmenter

    load_segmenter(bundle)
    return f"version {bundle.manifest.version} loads"


def _broker(site: Config) -> str:
    from dicom_node.worker.queue import BROKER_ERRORS, celery_app, connect

    try:
        connect(celery_app(site.node.data_dir, site.queue.broker)).release()
    except BROKER_ERRORS as error:
        raise NodeError(str(error)) from None
    return "answers"


def _peer(site: Config, name: str) -> str:
    from dicom_node.sender.destination import echo

    if not site.peers[name].takes_results:
        return "only sends, so it was not echoed"
    echo(site, name)
    return "answers"
