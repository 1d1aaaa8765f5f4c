"""The answers to STOW-RS that Orthanc never gives, over HTTPS."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from dicom_node.config.schema import Config
from dicom_node.config.web import Web
from dicom_node.sender.destination import connect
from dicom_node.sender.errors import ClassRefusedError, PeerError, UnreachableError
from tests.certificates import issue
from tests.peers import LOOPBACK
from tests.phantoms import item, photograph, save


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        status, headers, body = self.server.answer
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    files = issue(tmp_path_factory.mktemp("tls"), "archive")
    https = Web(certificate=files["certificate"], key=files["key"]).https()
    with HTTPServer((LOOPBACK, 0), Handler) as server:
        server.socket, server.ca = https.wrap_socket(server.socket, server_side=True), files["ca"]
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def store(server, monkeypatch, tmp_path):
    image = photograph()
    (file,) = save([image], tmp_path / "result")

    def store(status, body="", **headers):
        server.answer = status, {key.replace("_", "-"): v for key, v in headers.items()}, body
        peer = {"url": f"https://{LOOPBACK}:{server.server_port}", "token": "t"}
        with connect(Config(node={}, peers={"web": peer}), "web", []) as send:
            return send(file, image.SOPClassUID)

    monkeypatch.setenv("REQUESTS_CA_BUNDLE", server.ca)
    return store


def failed(reason):
    return item(FailedSOPSequence=[item(FailureReason=reason)]).to_json()


def test_a_warning_means_stored_and_so_does_a_bare_200(store):
    warned = item(ReferencedSOPSequence=[item(WarningReason=0xB000)]).to_json()
    assert (store(202, warned), store(200)) == ("with warning 0xB000", "")


@pytest.mark.parametrize(
    ("status", "body", "headers", "kind", "why"),
    [
        (409, failed(0x0122), {}, ClassRefusedError, "does not take Ophthalmic"),
        (200, failed(0xA700), {}, PeerError, "failure 0xA700"),
        (200, f"[{failed(0xA700)}]", {}, PeerError, "failure 0xA700"),
        (202, "{}", {}, PeerError, "did not confirm"),
        (200, "<form>", {"Content_Type": "text/html"}, PeerError, "did not confirm"),
        (500, json.dumps({"error": "Phantom^Test"}), {}, PeerError, r"\(HTTP 500\)$"),
        (307, "", {"Location": "/elsewhere"}, UnreachableError, "not a DICOMweb root"),
        (503, "", {}, UnreachableError, "unavailable"),
    ],
)
def test_anything_else_is_not_taken_for_stored(store, status, body, headers, kind, why):
    with pytest.raises(kind, match=why):
        store(status, body, **headers)


def test_a_certificate_from_an_unknown_authority_is_refused(store, monkeypatch):
    monkeypatch.delenv("REQUESTS_CA_BUNDLE")
    with pytest.raises(UnreachableError, match="not trusted"):
        store(200)
