"""Offering queued jobs to the workers, again and again until one claims each."""

import logging
import shutil
import time
from collections.abc import Callable

from kombu import Connection

from dicom_node.config.schema import Config
from dicom_node.ledger import Ledger
from dicom_node.ledger.jobs import Job
from dicom_node.spool.folder import Spool
from dicom_node.worker.queue import (
    BROKER_ERRORS,
    TASK,
    Task,
    celery_app,
    connect,
    embedded_folder,
    queue_name,
)

log = logging.getLogger(__name__)

REST_SECONDS = 0.5
UNCLAIMED_SECONDS = 3.0  # after this long, a message that is no longer in its queue is lost


class Publisher:
    """The stage that puts queued jobs on the broker's queues."""

    def __init__(self, config: Callable[[], Config], spool: Spool, ledger: Ledger) -> None:
        self._config = config
        self._spool = spool
        self._ledger = ledger
        data_dir, broker = config().node.data_dir, config().queue.broker
        shutil.rmtree(embedded_folder(data_dir), ignore_errors=True)
        if broker is None:
            embedded_folder(data_dir).mkdir(mode=0o700)
        self._app = celery_app(data_dir, broker)
        self._connection: Connection | None = None
        self._published: dict[tuple[int, int], tuple[str, float]] = {}  # its queue, and when
        self._trouble = ""

    def step(self) -> float:
        jobs = self._ledger.attempts.next_up()
        keys = {(job.id, job.attempt) for job in jobs}
        self._published = {key: at for key, at in self._published.items() if key in keys}
        try:
            self._forget_lost()
            for job in jobs:
                if (job.id, job.attempt) not in self._published:
                    self._publish(job)
        except BROKER_ERRORS as error:
            self._disconnect(error)
            return 1
        return REST_SECONDS

    def _forget_lost(self) -> None:
        """Forget the messages that the broker has lost, so that they are published again.

        Only an empty queue is refilled, so that one with no worker doesn't grow.
        """
        overdue = time.monotonic() - UNCLAIMED_SECONDS
        for queue in {queue for queue, when in self._published.values() if when < overdue}:
            if self._connect().default_channel.queue_declare(queue).message_count == 0:
                self._published = {k: at for k, at in self._published.items() if at[0] != queue}

    def _publish(self, job: Job) -> None:
        """Publish a job, unless its model is no longer routed. The planner then replaces it."""
        bundles = {bundle.digest: bundle for bundle in self._config().bundles.values()}
        spec = self._ledger.jobs.spec(job.id)
        if spec and spec.digest in bundles and job.folder:
            (self._spool.root / job.folder).mkdir(exist_ok=True)
            queue = queue_name(self._spool, bundles[spec.digest])
            self._send(Task(job=job.id, attempt=job.attempt, folder=job.folder, spec=spec), queue)
            self._published[job.id, job.attempt] = (queue, time.monotonic())

    def _send(self, task: Task, queue: str) -> None:
        self._app.send_task(
            TASK, [task.model_dump_json()], argsrepr="", queue=queue, connection=self._connect()
        )
        if self._trouble:
            log.info("the queue works again")
            self._trouble = ""

    def _connect(self) -> Connection:
        if self._connection is None:
            self._connection = connect(self._app)
        return self._connection

    def _disconnect(self, error: Exception) -> None:
        if self._connection:
            self._connection.collect(socket_timeout=0.1)
        self._connection = None
        trouble = f"cannot reach the queue, and will keep trying: {error}"
        if trouble != self._trouble:
            log.warning(trouble)
            self._trouble = trouble
