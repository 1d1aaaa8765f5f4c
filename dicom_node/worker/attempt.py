"""One attempt, on the worker's side: claim it, beat while it runs, report last."""

import faulthandler
import logging
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from dicom_node.errors import unforeseen
from dicom_node.job import run_job
from dicom_node.planning.order import JobError, Order
from dicom_node.spool.attempt import Attempt, Report
from dicom_node.worker.queue import Task
from dicom_node.worker.settings import worker_name
from segmentation.bundle import Bundle, BundleError

log = logging.getLogger(__name__)

BEAT_SECONDS = 1.0
MISSED_BEATS = 10


def work(task: Task, *, root: Path, bundles: Mapping[str, Bundle], seconds: float) -> None:
    """`bundles` are this worker's, by digest. After `seconds` the process exits."""
    attempt = Attempt(root / task.folder, task.attempt)
    try:
        if not attempt.claim(worker_name()):
            return
        with _beating(attempt), _deadline(seconds):
            attempt.start_afresh()
            report = _run(task.order, bundles.get(task.order.digest), root, attempt)
            if report.outcome is None:
                attempt.start_afresh()
            attempt.finish(report)
    except OSError as error:
        if attempt.folder.exists():  # else the node no longer wants it
            log.error("job %s: cannot write to the spool: %s", task.job, error.strerror)


def _run(order: Order, bundle: Bundle | None, root: Path, attempt: Attempt) -> Report:
    if bundle is None:
        return Report(refusal=f"{worker_name()} refused it: its bundle differs from the node's")
    try:
        return Report(outcome=run_job(order, bundle, root=root, out=attempt.draft))
    except (JobError, BundleError) as error:
        return Report(failure=str(error))
    except MemoryError:
        return Report(failure="the worker ran out of memory")
    except Exception as error:  # noqa: BLE001 - the job's boundary: the next job must run
        if trouble := _disk_trouble(error):
            return Report(refusal=f"{worker_name()} cannot use the spool: {trouble}")
        return Report(failure=unforeseen(error))


def _disk_trouble(error: BaseException | None) -> str | None:
    """The system's words for a full disk or a lost mount, which pydicom wraps in its own."""
    if isinstance(error, OSError):
        return error.strerror or _disk_trouble(error.__cause__)
    return None


@contextmanager
def _beating(attempt: Attempt) -> Iterator[None]:
    done = threading.Event()

    def beat() -> None:
        missed = 0
        while not done.wait(BEAT_SECONDS):
            try:
                attempt.beat()
                missed = 0
            except OSError:
                if (missed := missed + 1) == MISSED_BEATS:
                    os._exit(1)  # nobody waits for this work, and only a restart can stop it

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        done.set()


@contextmanager
def _deadline(seconds: float) -> Iterator[None]:
    """Exit the process after `seconds`, even from native code that holds the interpreter."""
    with Path(os.devnull).open("w") as nowhere:
        faulthandler.dump_traceback_later(seconds, file=nowhere, exit=True)
        try:
            yield
        finally:
            faulthandler.cancel_dump_traceback_later()
