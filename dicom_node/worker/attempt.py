"""One attempt, on the worker's side: claim it, beat while it runs, report last."""

import faulthandler
import logging
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from dicom_node.errors import unforeseen
from dicom_node.job import LoadedModel, run_job
from dicom_node.planning.outcome import JobError
from dicom_node.planning.spec import JobSpec
from dicom_node.spool.attempt import Attempt, AttemptEnding
from dicom_node.worker.queue import Task
from dicom_node.worker.settings import worker_name

log = logging.getLogger(__name__)

BEAT_SECONDS = 1.0
MISSED_BEATS = 10


def work(task: Task, *, root: Path, models: Mapping[str, LoadedModel], seconds: float) -> None:
    """Claim and run one attempt.

    `models` are this worker's, by digest. The process exits if the attempt takes longer than
    `seconds`.
    """
    attempt = Attempt(root / task.folder, task.attempt)
    try:
        if not attempt.claim(worker_name()):
            return
        with _beating(attempt), _deadline(seconds):
            attempt.start_afresh()
            ending = _run(task.spec, models.get(task.spec.digest), root, attempt)
            if ending.outcome is None:
                attempt.start_afresh()
            attempt.finish(ending)
    except OSError as error:
        if attempt.folder.exists():  # else the node no longer wants it
            log.error("job %s: cannot write to the spool: %s", task.job, error.strerror)


def _run(spec: JobSpec, model: LoadedModel | None, root: Path, attempt: Attempt) -> AttemptEnding:
    if model is None:
        return AttemptEnding(
            refusal=f"{worker_name()} refused it: its bundle differs from the node's or is broken"
        )
    try:
        return AttemptEnding(outcome=run_job(spec, model, root=root, out=attempt.draft))
    except JobError as error:
        return AttemptEnding(failure=str(error))
    except MemoryError:
        return AttemptEnding(failure="the worker ran out of memory")
    except Exception as error:  # noqa: BLE001 - the job's boundary: the next job must run
        if trouble := _disk_trouble(error):
            return AttemptEnding(refusal=f"{worker_name()} cannot use the spool: {trouble}")
        return AttemptEnding(failure=unforeseen(error))


def _disk_trouble(error: BaseException | None) -> str | None:
    """Return the system's message for a full disk or a lost mount, which pydicom may wrap."""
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
