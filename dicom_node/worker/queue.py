"""The Celery application, the same for the node that publishes and the workers that consume.

The broker only carries work. It acknowledges early and keeps nothing safe: the claim in the
spool stops a task from running twice, and the node publishes again whatever goes missing.
"""

from pathlib import Path

from celery import Celery
from kombu import Connection
from kombu.exceptions import KombuError
from pydantic import BaseModel
from redis import RedisError

from dicom_node.config.broker import broker_url
from dicom_node.planning.spec import JobSpec
from dicom_node.records import digest_of
from dicom_node.spool.folder import Spool
from segmentation.bundle import Bundle

TASK = "dicom_node.segment"
BROKER_SECONDS = 3
BROKER_ERRORS = (KombuError, RedisError, OSError)


class Task(BaseModel):
    """What a message holds. It names no patient."""

    job: int
    attempt: int
    folder: str
    spec: JobSpec


def queue_name(spool: Spool, bundle: Bundle) -> str:
    """One queue for each node and model."""
    return f"dicom-node-{spool.identity}-{digest_of(bundle.manifest.name)[:12]}"


def embedded_folder(data_dir: Path) -> Path:
    return data_dir / "queue"


def celery_app(data_dir: Path, broker: str | None) -> Celery:
    app = Celery("dicom-node", set_as_current=False, fixups=[])
    app.conf.update(
        accept_content=["json"],
        task_ignore_result=True,
        task_publish_retry=False,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
        worker_cancel_long_running_tasks_on_connection_loss=True,  # none is acknowledged late
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_connection_timeout=BROKER_SECONDS,
    )
    if broker is None:
        folder = str(embedded_folder(data_dir))
        app.conf.broker_url = "filesystem://localhost"
        app.conf.broker_transport = "dicom_node.worker.transport:Transport"
        app.conf.broker_transport_options = {
            "data_folder_in": folder,
            "data_folder_out": folder,
            "polling_interval": 0.05,
        }
    else:
        app.conf.broker_url = broker_url(broker)
        app.conf.broker_transport_options = {
            "socket_timeout": BROKER_SECONDS,
            "socket_connect_timeout": BROKER_SECONDS,
            "socket_keepalive": True,
            "health_check_interval": BROKER_SECONDS,  # a partition closes no connection
            # With it, an acknowledgement that meets a dead Redis stalls the worker for good.
            "ack_emulation": False,
        }
    return app


def connect(app: Celery) -> Connection:
    """A connection for publishing, which fails at once where a worker's would keep trying."""
    connection = app.connection_for_write(transport_options={"max_retries": 0})
    return connection.ensure_connection(max_retries=0)
