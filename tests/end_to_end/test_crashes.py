"""kill -9, jobs that take their worker down, and clean stops, on both transports."""

import os
import resource
import signal
from contextlib import contextmanager
from pathlib import Path

from pydicom import uid
from pynetdicom.dsutils import encode

from dicom_node.demo.pacs import StandInPacs
from kit.nodes import Node, children, is_alive
from kit.phantoms import photograph, slices
from kit.wire import Wire


@contextmanager
def stuck_job(node):
    """A job whose worker hangs on opening its image, until the block ends."""
    (worker,) = node.until(lambda: children(node))
    os.kill(worker, signal.SIGSTOP)
    node.send([photograph()])
    (job,) = node.until(lambda: list(node.ledger.jobs.each("queued")))
    image = node.data_dir / "spool" / node.ledger.jobs.spec(job.id).sources[0].frames[0].path
    saved = image.rename(node.folder / "saved")
    os.mkfifo(image)
    os.kill(worker, signal.SIGCONT)
    yield job
    saved.replace(image)


def running_on(node, job, attempt):
    """Wait for an attempt to start. Returns its worker's process ID."""

    def reason():
        now = node.ledger.jobs.get(job.id)
        return (now.state, now.attempt) == ("running", attempt) and now.reason

    return int(node.until(reason).rpartition(":")[2])


def kill(node):
    family = children(node)
    node.kill()
    node.until(lambda: not any(map(is_alive, family)), 20)


def test_the_node_is_killed_at_each_stage_and_loses_nothing(tmp_path, queue):
    with Node(tmp_path, queue=queue) as node:
        with stuck_job(node) as job:
            running_on(node, job, attempt=1)  # one job running,
            node.send([photograph()])
            node.reaches("running", "queued")  # one queued,
            wire = Wire(node.port)
            wire.associate()
            wire.begin_store()
            wire.data(bytes(1000))  # an object half received,
            node.send(slices())  # and a series in its quiet time
            kill(node)
        node.start()
        node.reaches("sending", "sending", "sending")  # with no PACS to send to
        kill(node)
        with StandInPacs(node.pacs_port) as pacs:
            node.start()
            node.reaches("delivered", "delivered", "delivered")
    assert len({each.SOPInstanceUID for each in pacs.received}) == len(pacs.received) == 8
    assert list(node.data_dir.glob("spool/incoming/*")) == []


def test_a_job_that_kills_or_hangs_its_worker_fails_and_the_next_runs(tmp_path, queue, pacs):
    limits = {"job_attempts": 2, "job_seconds": 12}
    with Node(tmp_path, pacs_port=pacs.port, queue=queue, limits=limits) as node:
        with stuck_job(node) as job:
            os.kill(running_on(node, job, attempt=1), signal.SIGKILL)
            hung = running_on(node, job, attempt=2)
            node.send([photograph()])
            failed, _ = node.reaches("failed", "delivered")
        assert "gave up after 2 attempts" in failed.reason and "job_seconds" in failed.reason
        assert not is_alive(hung)
        assert node.cli("jobs", "retry", job.id).returncode == 0
        node.reaches("delivered", "delivered")


def test_a_frozen_worker_is_replaced(tmp_path, pacs):
    with Node(tmp_path, pacs_port=pacs.port) as node:
        with stuck_job(node) as job:
            os.kill(frozen := running_on(node, job, attempt=1), signal.SIGSTOP)
        node.reaches("delivered")
        assert not is_alive(frozen)


def test_sigterm_finishes_what_is_in_hand(tmp_path, queue, pacs):
    with Node(tmp_path, pacs_port=pacs.port, queue=queue) as node:
        node.send([photograph() for _ in range(30)])
        node.until(lambda: pacs.received)
        family = children(node)
        assert "torch" not in Path(f"/proc/{node.process.pid}/maps").read_text()
        node.process.terminate()
        assert node.process.wait(60) == 0
        assert not any(map(is_alive, family))
        assert not {"running", "failed"} & {job.state for job in node.jobs()}
        assert node.cli("health").stdout == "the node is not running\n"

        node.start()
        jobs = node.reaches(*["delivered"] * 30)
        assert {job.attempt for job in jobs} == {1} and len(pacs.received) == 90
        assert node.cli("health").returncode == 0
        assert "Traceback" not in node.log


def test_a_job_whose_result_cannot_be_written_waits_until_it_can(tmp_path, pacs):
    with Node(tmp_path, pacs_port=pacs.port) as node:
        node.until(lambda: "is ready" in node.log)
        (worker,), unlimited = children(node), resource.RLIM_INFINITY
        resource.prlimit(worker, resource.RLIMIT_FSIZE, (20_000, unlimited))
        node.send([photograph()])
        node.until(lambda: any("cannot use the spool" in job.reason for job in node.jobs()))
        resource.prlimit(worker, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        node.reaches("delivered")


def test_a_kill_between_two_images_holds_their_series_and_no_other(tmp_path, pacs):
    *most, last = slices()
    with Node(tmp_path, pacs_port=pacs.port, node={"quiet_seconds": 600}) as node:
        node.send(slices())
        wire = Wire(node.port)
        wire.associate(uid.ExplicitVRLittleEndian)
        for image in most:
            wire.begin_store(image.SOPInstanceUID)
            wire.data(encode(image, False, True), last=True)
            assert wire.status() == 0
        kill(node)
        node.configure(node={"quiet_seconds": 1})
        node.start()
        node.until(lambda: len(node.jobs()) == 2 and node.jobs()[1].result)
        assert "broke off" in node.reaches("delivered", "held")[1].reason
        node.send([last])
        node.reaches("delivered", "superseded", "delivered")
