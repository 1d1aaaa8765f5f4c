"""Redis going away, and workers scaling out on it."""

import base64
import json
import signal

from redis import Redis as Client

from kit.bundles import threshold_bundle
from kit.certificates import issue
from kit.nodes import Node, children, is_alive, route
from kit.peers import LOOPBACK, Redis, free_port
from kit.phantoms import enhanced, photograph, slices


def test_work_resumes_after_redis_was_absent_frozen_or_emptied(tmp_path, pacs):
    redis = Redis(tmp_path / "redis")
    with Node(tmp_path, pacs_port=pacs.port, queue={"broker": redis.url}) as node:
        node.send([photograph()])
        node.reaches("queued")
        assert "FAILED  broker" in node.cli("check").stdout
        with redis:
            node.reaches("delivered")

            redis.process.send_signal(signal.SIGSTOP)
            node.send([photograph()])
            troubles = node.log.count("cannot reach the queue")
            node.until(lambda: node.log.count("cannot reach the queue") > troubles)
            node.send([photograph()])
            node.reaches("delivered", "queued", "queued")
            redis.process.send_signal(signal.SIGCONT)
            node.reaches(*["delivered"] * 3)
        node.send([photograph()])
        with redis:
            node.reaches(*["delivered"] * 4)
    assert len(pacs.received) == 12


def test_workers_join_by_model_and_nodes_share_one_redis(tmp_path, redis, pacs):
    queue, client = {"broker": redis.url, "workers": 0}, Client(LOOPBACK, redis.port)
    with (
        Node(tmp_path / "a", pacs_port=pacs.port, queue=queue) as node,
        Node(tmp_path / "b", pacs_port=pacs.port, queue=queue) as other,
    ):
        node.send([photograph(PatientID="SECRET"), enhanced(slices(PatientName="SECRET"))])
        other.send([photograph()])
        node.until(lambda: len(client.keys("dicom-node-*")) == 3)
        messages = [m for key in client.keys("dicom-node-*") for m in client.lrange(key, 0, -1)]
        assert len(messages) == 3 and not any(b"SECRET" in body_of(m) for m in messages)
        client.flushall()

        with node.worker("--model", "solid") as worker:
            node.reaches("queued", "delivered")
            other.reaches("queued")
            (process,) = children(worker)
        node.until(lambda: not is_alive(process), 20)
        with node.worker() as worker:
            node.reaches("delivered", "delivered")
            worker.process.terminate()
            assert worker.process.wait(60) == 0
        other.reaches("queued")
        assert sum(map(client.llen, client.keys("dicom-node-*"))) == 1


def body_of(message):
    return message + base64.b64decode(json.loads(message)["body"])


def test_a_worker_with_another_bundle_refuses_and_a_reload_brings_them_in_line(
    tmp_path, redis, pacs
):
    queue, routes = {"broker": redis.url, "workers": 0}, [route("solid", "MR")]
    with Node(tmp_path, pacs_port=pacs.port, queue=queue, routes=routes) as node:
        threshold_bundle(tmp_path / "solid", dimensions=3, spacing=3.0)
        with node.worker():
            node.send([enhanced(slices())])
            node.until(lambda: any("bundle differs" in job.reason for job in node.jobs()))
            assert pacs.received == []
            node.process.send_signal(signal.SIGHUP)
            node.reaches("superseded", "delivered")


def test_redis_with_tls_and_a_password_from_the_environment(tmp_path, pacs):
    tls, port = issue(tmp_path / "tls", "redis"), free_port()
    options = ["--tls-port", port, "--tls-auth-clients", "no", "--requirepass", "hunter2"]
    options += ["--tls-cert-file", tls["certificate"], "--tls-key-file", tls["key"]]
    url = f"rediss://:${{PASSWORD}}@{LOOPBACK}:{port}/0"
    queue, environment = {"broker": f"{url}?ssl_ca_certs={tls['ca']}"}, {"PASSWORD": "hunter2"}
    with (
        Redis(tmp_path / "redis", *options),
        Node(tmp_path, pacs_port=pacs.port, queue=queue, environment=environment) as node,
    ):
        node.send([photograph()])
        node.reaches("delivered")
        node.configure(queue={"broker": url})
        report = node.cli("check").stdout
    assert "FAILED  broker" in report and "certificate verify failed" in report
    assert "hunter2" not in node.log + report
