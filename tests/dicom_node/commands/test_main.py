"""The commands as an admin meets them: exit statuses, and one line for each mistake."""

import json
import signal
import socket
import subprocess
import sys

import pytest

from dicom_node.demo.pacs import StandInPacs, send
from kit.nodes import Node, cli
from kit.peers import LOOPBACK
from kit.phantoms import photograph


def one_line(done, status, words):
    assert (done.returncode, done.stderr.count("\n")) == (status, 1), done.stderr
    assert words in done.stderr


def test_init_writes_a_configuration_once(tmp_path):
    one_line(cli("serve", cwd=tmp_path), 2, "`dicom-node init` writes one")
    assert cli("init", cwd=tmp_path).returncode == 0
    assert cli("jobs", "--json", cwd=tmp_path).stdout == ""
    one_line(cli("init", cwd=tmp_path), 2, "exists already")
    one_line(cli("worker", cwd=tmp_path), 2, "queue.broker is not set")
    one_line(cli("jobs", "show", "7", cwd=tmp_path), 1, "there is no job 7")


def test_check_explains_an_unreachable_pacs_and_passes_a_live_one(tmp_path):
    node = Node(tmp_path)
    done = node.cli("check")
    assert done.returncode == 1 and "Connection refused" in done.stdout.splitlines()[-1]
    with StandInPacs(node.pacs_port):
        assert node.cli("check").returncode == 0


def test_an_unknown_model_a_busy_port_and_a_second_node_are_one_line_each(tmp_path):
    node = Node(tmp_path, routes=[{"model": "liver", "send_to": ["pacs"]}])
    one_line(node.cli("serve"), 2, "unknown model 'liver'")
    node.configure(routes=[])
    with socket.create_server((LOOPBACK, node.port)):
        one_line(node.cli("serve"), 1, f"cannot listen on {LOOPBACK}:{node.port}")
    with node:
        one_line(node.cli("serve"), 1, "another node is running")


def test_sighup_takes_a_sound_edit_and_refuses_a_bad_one(tmp_path):
    def reload(words, **tables):
        node.configure(**tables)
        node.process.send_signal(signal.SIGHUP)
        node.until(lambda: words in node.log)

    with Node(tmp_path, routes=[]) as node:
        assert send([photograph()], node.port, calling="CAMERA") == [None]
        reload("changed: peers.camera", peers={"camera": {"ae_title": "CAMERA", "host": LOOPBACK}})
        reload("old settings stay", peers={"camera": None}, node={"colour": 1})
        reload("node.port changes only with a restart", node={"colour": None, "port": 104})
        node.send([photograph()], calling="CAMERA")
        node.reaches("skipped")
        shown = json.loads(node.cli("jobs", "show", 1, "--json").stdout)
        assert shown["timeline"][0]["actor"] == "CAMERA"
        one_line(node.cli("jobs", "release", 1), 1, "only a held job")


def test_models_lists_the_shipped_model_with_its_scores():
    listed = {m["name"]: m for m in map(json.loads, cli("models", "--json").stdout.splitlines())}
    assert listed["retinal-vessels"]["scores"]


@pytest.mark.parametrize("command", ["--help", "jobs", "models"])
def test_quick_commands_import_no_torch(tmp_path, command):
    cli("init", cwd=tmp_path)
    python = [sys.executable, "-X", "importtime", "-m", "dicom_node", command]
    done = subprocess.run(python, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "typer" in done.stderr and "torch" not in done.stderr
