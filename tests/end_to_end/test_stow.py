"""Results by STOW-RS, to an Orthanc that wants a bearer token or its own login."""

import signal
import socket

import pytest

from dicom_node.config.schema import Config
from dicom_node.sender import http
from dicom_node.sender.destination import connect, echo
from dicom_node.sender.errors import PeerError
from kit.nodes import Node, route
from kit.peers import LOOPBACK, Orthanc
from kit.phantoms import photograph, save, slices

GATE = """
function IncomingHttpRequestFilter(method, uri, ip, username, headers)
  return string.sub(uri, 1, 10) ~= '/dicom-web' or headers['authorization'] == 'Bearer s3cret'
end
"""


@pytest.fixture(scope="module")
def orthanc(tmp_path_factory):
    folder = tmp_path_factory.mktemp("orthanc")
    (folder / "gate.lua").write_text(GATE)
    with Orthanc(folder, dicomweb=True, LuaScripts=["gate.lua"]) as orthanc:
        yield orthanc


def site(orthanc, root="/dicom-web/", token="s3cret"):
    return Config(node={}, peers={"web": {"url": orthanc.url + root, "token": token}})


def test_a_result_waits_out_a_wrong_token_and_then_arrives_whole(tmp_path, orthanc):
    peer = {"url": f"{orthanc.url}/dicom-web", "token": "wrong"}
    routes = [route("solid", "MR", send_to=["web"])]
    series, secrets = slices(), {"TOKEN": "s3cret"}
    with Node(tmp_path, peers={"web": peer}, routes=routes, environment=secrets) as node:
        node.send(series)
        node.until(lambda: any("refuses our token" in job.reason for job in node.jobs()))
        node.configure(peers={"web": {"token": "${TOKEN}"}})
        node.process.send_signal(signal.SIGHUP)
        node.reaches("delivered")
    (seg,), (report,) = orthanc.datasets("SEG"), orthanc.datasets("SR")
    assert seg.ReferencedSeriesSequence[0].SeriesInstanceUID == series[0].SeriesInstanceUID
    assert seg.pixel_array.any() and report.StudyInstanceUID == series[0].StudyInstanceUID
    assert "s3cret" not in node.log


@pytest.mark.parametrize(
    ("keys", "why"),
    [
        ({"token": "wrong"}, "refuses our token"),
        ({"token": None}, "wants a token"),
        ({"token": "two\nlines"}, "not one line"),
        ({"root": "/elsewhere"}, "not a DICOMweb root"),
        ({"root": ""}, "not a DICOMweb root"),
    ],
)
def test_an_echo_explains_a_failure(orthanc, keys, why):
    with pytest.raises(PeerError, match=why):
        echo(site(orthanc, **keys), "web")


def test_the_token_is_not_replaced_by_netrc_or_shown_to_a_proxy(tmp_path, monkeypatch, orthanc):
    (netrc := tmp_path / "netrc").write_text("default login someone password else")
    monkeypatch.setenv("NETRC", str(netrc))
    monkeypatch.setenv("no_proxy", "")
    with socket.socket() as closed:
        closed.bind((LOOPBACK, 0))
        monkeypatch.setenv("http_proxy", f"http://{LOOPBACK}:{closed.getsockname()[1]}")
        assert echo(site(orthanc), "web") is None


def test_an_object_that_the_server_does_not_keep_is_no_success(orthanc, tmp_path):
    sound, broken = save([photograph(), photograph(SeriesInstanceUID=None)], tmp_path / "results")
    sop_class = photograph().SOPClassUID
    with connect(site(orthanc), "web", []) as store:
        assert store(sound, sop_class) == ""
        with pytest.raises(PeerError):
            store(broken, sop_class)
    with connect(site(orthanc, root=""), "web", []) as store, pytest.raises(PeerError):
        store(sound, sop_class)


def test_orthancs_own_login_is_a_setting(tmp_path, monkeypatch):
    def login(password):
        peer = {"url": f"{orthanc.url}/dicom-web", "user": "node", "password": password}
        return Config(node={}, peers={"web": peer})

    monkeypatch.setenv("PASSWORD", "pä:ss wörd")
    users = {"AuthenticationEnabled": True, "RegisteredUsers": {"node": "pä:ss wörd"}}
    (file,) = save([image := photograph()], tmp_path / "results")
    with Orthanc(tmp_path / "orthanc", dicomweb=True, **users) as orthanc:
        with pytest.raises(PeerError, match="refuses our user and password"):
            echo(login("wrong"), "web")
        with connect(login("${PASSWORD}"), "web", []) as store:
            assert [store(file, image.SOPClassUID) for _ in range(2)] == ["", ""]
        assert (
            len(orthanc.call("GET", "/instances", auth=(b"node", "pä:ss wörd".encode())).json())
            == 1
        )
    assert "hunter2" not in repr(login("hunter2"))


@pytest.mark.parametrize(
    ("keys", "why"),
    [
        ({"user": "node"}, "go together"),
        ({"user": "a:b", "password": "x"}, "no colon"),
        ({"user": "node", "password": "x", "token": "t"}, "either a token"),
        ({"user": "node", "password": "x", "url": "http://pacs.example"}, "needs an https url"),
    ],
)
def test_a_login_that_cannot_work_or_would_leak_is_refused(keys, why):
    with pytest.raises(ValueError, match=why):
        Config(node={}, peers={"web": {"url": "https://pacs.example"} | keys})


def test_orthancs_answer_is_understood_in_xml_too(orthanc, tmp_path, monkeypatch):
    monkeypatch.setattr(http, "MEDIA_TYPES", ["application/dicom+xml"])
    monkeypatch.setattr(http.Server, "search", None)  # the answer itself must do
    (file,) = save([image := photograph()], tmp_path)
    with connect(site(orthanc), "web", []) as store:
        assert store(file, image.SOPClassUID) == ""
