"""The answers to STOW-RS that Orthanc never gives, over HTTPS."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain, repeat

import pytest

from dicom_node.config.schema import Config
from dicom_node.config.web import Web
from dicom_node.sender.destination import connect
from dicom_node.sender.errors import ClassRefusedError, PeerError, UnreachableError
from kit.certificates import issue
from kit.peers import LOOPBACK
from kit.phantoms import item, photograph, save
from kit.wire import trickled

SOP_UID, XML = "1.2.3.4", "application/dicom+xml"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.reply(*self.server.answer)

    def do_GET(self):
        self.reply(*self.server.found)

    def reply(self, status, headers, body):
        if headers.get("Content-Type") == XML != self.headers["Accept"]:
            status, body = 406, ""
        if not isinstance(body, str):  # pieces of the whole answer, with its header
            with suppress(OSError):
                self.wfile.writelines(body)
            return
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body.encode())}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    files = issue(tmp_path_factory.mktemp("tls"), "archive")
    https = Web(certificate=files["certificate"], key=files["key"]).https()
    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        server.socket, server.ca = https.wrap_socket(server.socket, server_side=True), files["ca"]
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def store(server, monkeypatch, tmp_path):
    image = photograph(SOPInstanceUID=SOP_UID)
    (file,) = save([image], tmp_path / "result")

    def store(status, body="", *, found=(405, {}, ""), seconds=60, **headers):
        server.found = found
        server.answer = status, {key.replace("_", "-"): v for key, v in headers.items()}, body
        peer = {"url": f"https://{LOOPBACK}:{server.server_port}", "token": "t"}
        config = Config(node={}, peers={"web": peer}, limits={"stall_seconds": seconds})
        with connect(config, "web", []) as send:
            return send(file, image.SOPClassUID)

    monkeypatch.setenv("REQUESTS_CA_BUNDLE", server.ca)
    return store


def failed(reason, sop_uid=SOP_UID):
    failure = item(FailureReason=reason, ReferencedSOPInstanceUID=sop_uid)
    return item(FailedSOPSequence=[failure]).to_json()


def stored(sop_uid=SOP_UID, **more):
    return item(ReferencedSOPSequence=[item(ReferencedSOPInstanceUID=sop_uid, **more)]).to_json()


def both(*answers):
    return json.dumps({key: value for each in answers for key, value in json.loads(each).items()})


def as_xml(answer):
    def attributes(dataset):
        for tag, element in dataset.items():
            parts = (
                f"<Item>{''.join(attributes(v))}</Item>"
                if isinstance(v, dict)
                else f"<Value>{v}</Value>"
                for v in element["Value"]
            )
            yield f'<DicomAttribute tag="{tag}" vr="{element["vr"]}">'
            yield "".join(parts) + "</DicomAttribute>"

    root = '<NativeDicomModel xmlns="http://dicom.nema.org/PS3.19/models/NativeDICOM">'
    body = "".join(attributes(json.loads(answer)))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{root}{body}</NativeDicomModel>'


@pytest.mark.parametrize(
    ("status", "body", "note"),
    [
        (200, stored(), ""),
        (202, stored(WarningReason=0xB000), "with warning 0xB000"),
        (202, both(stored(), failed(0xA700, "9.9")), ""),
        (409, failed(0x0111), "already held"),
        (409, failed(45070), "already held"),
        (202, failed(45070), "already held"),
    ],
)
def test_what_the_server_lists_as_its_own_is_stored(store, status, body, note):
    assert store(status, body) == store(status, f"\ufeff[{body}]") == note
    assert store(status, as_xml(body), Content_Type=XML) == note


@pytest.mark.parametrize("status", [200, 202, 204, 409])
def test_an_answer_that_lists_nothing_is_settled_by_a_search(store, status):
    def found(sop_uid):
        return 200, {}, f"[{item(SOPInstanceUID=sop_uid).to_json()}]"

    assert store(status, found=found(SOP_UID)) == ""
    assert store(409, failed(0x0110), found=found(SOP_UID)) == "already held"
    for nothing in (found("9.9"), (204, {}, ""), (403, {}, "")):
        with pytest.raises(PeerError, match="did not confirm"):
            store(status, found=nothing)


@pytest.mark.parametrize(
    ("status", "body", "headers", "kind", "why"),
    [
        (409, failed(0x0122), {}, ClassRefusedError, "does not take Ophthalmic"),
        (200, failed(0xA700), {}, PeerError, "failure 0xA700"),
        (200, f"[{failed(0xA700)}]", {}, PeerError, "failure 0xA700"),
        (409, failed(0xA900), {}, ClassRefusedError, "0xA900"),
        (409, failed(0xC122), {}, ClassRefusedError, "0xC122"),
        (409, failed(45071), {}, PeerError, "failure 0xB00F"),  # another request is storing it
        (409, failed(0x0111, "9.9"), {}, PeerError, "did not confirm"),
        (200, as_xml(failed(0x0110)), {}, PeerError, "failure 0x0110"),
        (200, both(stored(), failed(0x0110)), {}, PeerError, "failure 0x0110"),
        (200, both(stored(), failed(None)), {}, PeerError, "did not confirm"),
        (200, stored(FailureReason=0x0110), {}, PeerError, "failure 0x0110"),
        (200, stored("9.9"), {}, PeerError, "did not confirm"),
        (
            200,
            stored(WarningReason=1).replace("00081196", "00081197").replace("[1]", '["A700"]'),
            {},
            PeerError,
            "did not confirm",
        ),
        (
            202,
            both(stored(), item(OtherFailuresSequence=[item(FailureReason=0xA700)]).to_json()),
            {},
            PeerError,
            "failure 0xA700",
        ),
        (200, stored("", ReferencedSOPClassUID=""), {}, PeerError, "did not confirm"),
        (200, stored(None), {}, PeerError, "did not confirm"),
        (200, item(ReferencedSOPSequence=[]).to_json(), {}, PeerError, "did not confirm"),
        (200, stored()[:-3], {}, PeerError, "did not confirm"),
        (500, stored(), {}, PeerError, "did not confirm"),
        (200, "{}", {}, PeerError, "did not confirm"),
        (202, "{}", {}, PeerError, "did not confirm"),
        (200, "OK", {}, PeerError, "did not confirm"),
        (429, "", {}, UnreachableError, "unavailable"),
        (200, "<form>", {"Content_Type": "text/html"}, PeerError, "did not confirm"),
        (500, json.dumps({"error": "Phantom^Test"}), {}, PeerError, r"\(HTTP 500\)$"),
        (307, "", {"Location": "/elsewhere"}, UnreachableError, "not a DICOMweb root"),
        (503, "", {}, UnreachableError, "unavailable"),
    ],
)
def test_anything_else_is_not_taken_for_stored(store, status, body, headers, kind, why):
    with pytest.raises(kind, match=why) as raised:
        store(status, body, **headers)
    assert raised.type is kind


def test_a_server_that_chokes_on_one_object_is_not_given_up_for_the_others(store):
    with pytest.raises(PeerError, match="HTTP 504") as raised:
        store(504, found=(204, {}, ""))
    assert raised.type is PeerError


HEAD = b"HTTP/1.1 200 OK\r\nConnection: close\r\n"


@pytest.mark.parametrize(
    ("seconds", "pieces"),
    [
        (1, trickled(HEAD + b"Server: slow")),
        (1, chain([HEAD, b"\r\n"], trickled(b"{"))),
        (600, chain([HEAD, b"\r\n"], repeat(b" " * 4096, 1 << 18))),
    ],
    ids=["a trickled header", "a trickled body", "a body with no end"],
)
def test_an_answer_is_not_waited_out(store, seconds, pieces):
    with pytest.raises(UnreachableError, match="no answer in time"):
        store(200, pieces, seconds=seconds)


def test_a_certificate_from_an_unknown_authority_is_refused(store, monkeypatch):
    monkeypatch.delenv("REQUESTS_CA_BUNDLE")
    with pytest.raises(UnreachableError, match="not trusted"):
        store(200)
