import subprocess

import pytest

from dicom_node.demo.pacs import send
from kit.certificates import issue
from kit.needs import program
from kit.peers import LOOPBACK
from kit.phantoms import photograph, save


def dcmtk(name, scp, *options, files=(), calling="PACS", called="ADAPTSEG"):
    command = [program(name), "-aet", calling, "-aec", called, *options, LOOPBACK, scp.port, *files]
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=60)


def test_a_peer_may_echo_under_any_of_the_nodes_titles(scp):
    scp.configure(node={"extra_ae_titles": ["RETINA"]}, peers={"pacs": {"host": "localhost"}})
    assert [dcmtk("echoscu", scp, called=t).returncode for t in ("ADAPTSEG", "RETINA")] == [0, 0]


@pytest.mark.parametrize(
    ("titles", "host", "heard", "reason"),
    [
        ({"calling": "STRANGER"}, LOOPBACK, "Calling AE Title Not Recognized", "no peer has"),
        ({"called": "OTHER"}, LOOPBACK, "Called AE Title Not Recognized", "this node is ADAPTSEG"),
        ({}, "127.0.0.2", "Calling AE Title Not Recognized", "another host"),
    ],
)
def test_both_titles_and_the_host_are_checked(scp, titles, host, heard, reason):
    scp.configure(peers={"pacs": {"host": host}})
    assert heard in dcmtk("echoscu", scp, **titles).stderr
    assert reason in scp.refusal().reason
    assert scp.refusal().host == LOOPBACK


def test_a_peer_may_call_from_its_other_addresses(scp):
    scp.configure(peers={"pacs": {"host": "127.0.0.2", "also_from": ["127.0.0.0/30"]}})
    assert send([photograph()], scp.port) == [0]


def test_with_tls_only_a_client_certificate_from_our_authority_gets_in(scp, tmp_path):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    scp.configure(tls=issue(ours, "node", "pacs"))
    issue(theirs, "pacs")
    files = save([photograph()], tmp_path / "images")

    def store(*options):
        return dcmtk("storescu", scp, "-R", *options, files=files).returncode

    trust = ("+cf", ours / "ca.crt")
    assert store() != 0
    assert "must use TLS" in scp.refusal().reason
    assert store("+tla", *trust) != 0
    assert store("+tls", theirs / "pacs.key", theirs / "pacs.crt", *trust) != 0
    assert "TLS failed" in scp.refusal().reason
    assert scp.stored() == []
    assert store("+tls", ours / "pacs.key", ours / "pacs.crt", *trust) == 0
    assert len(scp.stored()) == 1

    scp.configure(peers={"pacs": {"tls": False}})
    assert store() == 0


def test_a_tls_caller_is_explained_where_the_node_has_no_tls(scp):
    assert dcmtk("echoscu", scp, "+tla", "-ic").returncode != 0
    assert "no [tls] table" in scp.refusal().reason
