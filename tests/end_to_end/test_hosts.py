"""A worker on another host, which has only Redis and the spool in common with its node."""

import shutil
import subprocess
from contextlib import ExitStack

import pytest

from dicom_node.demo.pacs import StandInPacs
from kit.hosts import two_hosts
from kit.needs import missing
from kit.nodes import Node, route
from kit.peers import LOOPBACK, Redis, free_port
from kit.phantoms import photograph


@pytest.fixture
def hosts():
    with ExitStack() as made:
        try:
            near, far = made.enter_context(two_hosts())
        except subprocess.CalledProcessError:
            missing("needs the right to make network namespaces")
        with near.entered():
            yield near, far


def test_a_worker_on_another_host_outlasts_a_partition(tmp_path, hosts):
    near, far = hosts
    redis = Redis(tmp_path / "redis", "--bind", "0.0.0.0", "--requirepass", "pw")
    settings = {
        "routes": [route("flat", "OP", report=False, overlay=False)],
        "queue": {"broker": f"redis://:pw@{LOOPBACK}:{redis.port}/0", "workers": 0},
    }
    with (
        redis,
        StandInPacs(free_port()) as pacs,
        Node(tmp_path / "near", pacs_port=pacs.port, **settings) as node,
    ):
        shutil.copytree(node.folder / "flat", tmp_path / "far" / "flat")
        there = Node(tmp_path / "far", **settings)
        there.configure(queue={"broker": f"redis://:pw@{near.address}:{redis.port}/0"})
        there.data_dir.mkdir()
        (there.data_dir / "spool").symlink_to(node.data_dir / "spool")
        with ExitStack() as running:
            with far.entered():
                worker = running.enter_context(there.worker())
            node.send([photograph()])
            node.reaches("delivered")

            near.unplug()
            node.send([photograph()])
            node.reaches("delivered", "queued")
            node.until(lambda: "Cannot connect" in worker.log)
            redis.kill()  # with the job's message, and unknown to the worker
            redis.start()
            near.plug_in()
            node.reaches("delivered", "delivered")
    assert len(pacs.received) == 2
    assert [each.name for each in there.data_dir.iterdir()] == ["spool"]
