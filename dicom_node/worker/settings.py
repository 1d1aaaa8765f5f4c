"""What a worker process is started with."""

import os
import socket
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel

from dicom_node.config.schema import Config
from dicom_node.process.children import Program
from segmentation.bundle import Bundle

DRAIN_SECONDS = 20.0  # to finish the job in hand, once asked to stop
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")

# Left alone, glibc returns each feature map to the system and faults it in again for the next.
KEEP_LARGE_BLOCKS = {"MALLOC_MMAP_THRESHOLD_": str(1 << 28), "MALLOC_TRIM_THRESHOLD_": str(1 << 29)}


class WorkerSettings(BaseModel):
    data_dir: Path
    broker: str | None
    bundles: dict[str, Path]  # by digest, so that a changed model restarts its workers
    job_seconds: float


def worker_program(config: Config, bundles: Iterable[Bundle], *, sharing: int = 1) -> Program:
    """Describe a worker process.

    `sharing` is how many workers divide this host's cores between them.
    """
    settings = WorkerSettings(
        data_dir=config.node.data_dir,
        broker=config.queue.broker,
        bundles={bundle.digest: bundle.path for bundle in bundles},
        job_seconds=config.limits.job_seconds,
    )
    environment = dict(KEEP_LARGE_BLOCKS)
    if sharing > 1:
        threads = max((os.cpu_count() or 1) // sharing, 1)
        environment |= dict.fromkeys(THREAD_LIMITS, str(threads))
    return Program("dicom_node.worker.process", settings.model_dump_json(), environment)


def worker_name(pid: int | None = None) -> str:
    return f"{socket.gethostname()}:{pid or os.getpid()}"
