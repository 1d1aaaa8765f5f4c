"""`dicom-node peers`, beside a running node and real peers."""

import json
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest
from pynetdicom import AE

from dicom_node.config.load import load_config
from dicom_node.sender.destination import echo
from dicom_node.sender.errors import PeerError
from kit.certificates import issue
from kit.needs import program
from kit.nodes import Node, cli
from kit.peers import LOOPBACK, Orthanc, Server, free_port
from kit.phantoms import photograph


def site(folder, **pacs):
    """A configuration whose one peer has these keys."""
    keys = {"ae_title": "PACS", "host": LOOPBACK} | pacs
    lines = [f"{key} = {json.dumps(value)}" for key, value in keys.items()]
    (path := folder / "dicom-node.toml").write_text(
        "\n".join(["[node]", "[peers.pacs]", *lines, ""])
    )
    return path


def test_add_list_and_remove_with_no_node_running(tmp_path):
    def peers(*arguments):
        return cli("peers", *arguments, cwd=tmp_path)

    text = (path := site(tmp_path)).read_text()
    added = peers("add", "web", "--url", "https://127.0.0.1/", "--token", "${NOT_IN_THIS_SHELL}")
    assert added.stdout == "added peer web; the node will use it from its next start\n"
    listed = peers("list", "--json").stdout
    assert [json.loads(line)["name"] for line in listed.splitlines()] == ["pacs", "web"]
    assert "NOT_IN" not in listed
    for wrong, why in (("add x --ae-title X", "needs ae_title and host"), ("echo x", "pacs, web")):
        done = peers(*wrong.split())
        assert (done.returncode, done.stderr.count("\n")) == (2, 1) and why in done.stderr
    assert peers("remove", "web").returncode == 0 and path.read_text() == text


def test_listing_imports_no_torch(tmp_path):
    python = [sys.executable, "-X", "importtime", "-m", "dicom_node", "peers", "-c", site(tmp_path)]
    done = subprocess.run(python, capture_output=True, text=True, check=True)
    assert done.stdout == "pacs  PACS at 127.0.0.1 (only sends)\n" and "torch" not in done.stderr


def test_a_running_node_follows_without_dropping_an_association(tmp_path):
    image, sender = photograph(), AE("PACS")
    sender.add_requested_context(image.SOPClassUID, image.file_meta.TransferSyntaxUID)
    with Node(tmp_path, routes=[]) as node, ExitStack() as stack:
        association = sender.associate(LOOPBACK, node.port, ae_title="ADAPTSEG")
        stack.callback(association.release)
        added = node.cli("peers", "add", "camera", "--ae-title", "CAMERA", "--host", LOOPBACK)
        assert added.stdout.endswith("the node is using it now\n")
        node.send([photograph()], calling="CAMERA")

        text = node.config.read_text()
        refused = node.cli(
            "peers", "add", "w", "--url", "https://127.0.0.1/", "--token", "${UNSET}"
        )
        assert refused.returncode == 2 and "UNSET is not set" in refused.stderr
        assert node.config.read_text() == text
        assert association.send_c_store(image).Status == 0


def test_an_echo_of_orthanc_explains_each_failure(tmp_path):
    def failure(**pacs):
        with pytest.raises(PeerError) as error:
            echo(load_config(site(tmp_path, **pacs)), "pacs")
        return str(error.value)

    strict = {"DicomCheckCalledAet": True, "DicomAlwaysAllowEcho": False}
    with Orthanc(tmp_path / "orthanc", **strict) as orthanc:
        assert "our title, ADAPTSEG, may be unknown there" in failure(port=orthanc.port)
        assert "wrong called title" in failure(port=orthanc.port, ae_title="OTHER")
        orthanc.call("PUT", "/modalities/node", json=["ADAPTSEG", LOOPBACK, free_port()])
        done = cli("peers", "echo", "pacs", "-c", site(tmp_path, port=orthanc.port))
        assert done.returncode == 0 and done.stdout.endswith("answers\n")
    with socket.socket() as closed:
        closed.bind((LOOPBACK, 0))
        done = cli("peers", "echo", "pacs", "-c", site(tmp_path, port=closed.getsockname()[1]))
    assert done.returncode == 1 and "unreachable" in done.stderr


@pytest.mark.parametrize(("we_use_it", "why"), [(True, "may not use TLS"), (False, "expect TLS")])
def test_an_echo_of_dcmtk_explains_tls_on_one_side_only(tmp_path, we_use_it, why):
    tls, port = issue(tmp_path, "node"), free_port()
    options = [] if we_use_it else ["+tls", tls["key"], tls["certificate"], "+cf", tls["ca"]]
    path = site(tmp_path, port=port)
    if we_use_it:
        table = "".join(f'{key} = "{file}"\n' for key, file in tls.items())
        path.write_text(f"{path.read_text()}[tls]\n{table}")
    storescp = [program("storescp"), *options, port]
    with Server(tmp_path, storescp, port), pytest.raises(PeerError, match=why):
        echo(load_config(path), "pacs")
