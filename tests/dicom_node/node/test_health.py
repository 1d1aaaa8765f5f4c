import signal
import threading

from dicom_node.ledger.health import problems
from dicom_node.ledger.signals import Signal
from dicom_node.node.site import Site
from dicom_node.node.supervisor import Supervisor
from kit.ledgers import Desk
from kit.nodes import Node
from kit.peers import eventually


def after(desk, seconds):
    desk.clock.time += seconds
    desk.signals.send(Signal.HEARTBEAT)
    return " ".join(problems(desk))


def test_stuck_work_is_a_problem_and_a_long_job_is_not(tmp_path):
    desk = Desk(tmp_path)
    assert problems(desk) == ["the node is not running"]
    first, _ = desk.queued("1"), desk.queued("2")
    assert after(desk, 59) == ""
    assert "no worker has taken one" in after(desk, 2)
    desk.attempts.start(first, "worker")
    assert after(desk, 500) == ""
    desk.segment(first)
    assert after(desk, 1) == ""
    desk.deliveries.postpone(desk.due("pacs")[0], "down", retry_hours=72)
    assert "a destination" in after(desk, 3601)


def test_a_worker_that_leaves_jobs_waiting_is_replaced(tmp_path):
    desk = Desk(tmp_path / "var")
    supervisor = Supervisor(Site(Node(tmp_path).config), desk, threading.Event())
    supervisor.step()
    (worker,) = supervisor._children.processes().values()
    worker.send_signal(signal.SIGSTOP)
    supervisor.watch()
    desk.queued()
    supervisor.watch()
    assert worker.poll() is None
    supervisor.watch()
    assert eventually(worker.poll, 20) == -signal.SIGKILL


def test_one_model_with_no_worker_is_a_problem_while_others_move(tmp_path):
    desk = Desk(tmp_path)
    desk.queued("1")
    desk.jobs._db.run("UPDATE jobs SET model = 'unserved'")
    assert "no worker has taken one for" in after(desk, 1000)
    desk.segment(desk.queued("2"))
    assert "one model's jobs" in after(desk, 1)
