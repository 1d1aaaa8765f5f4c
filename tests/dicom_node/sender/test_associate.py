from pathlib import Path

import pytest
import tomlkit
from pydicom import dcmread, uid
from pynetdicom.sop_class import Verification

from dicom_node.config.load import parse_config
from dicom_node.config.schema import Config
from dicom_node.demo.pacs import StandInPacs
from dicom_node.sender.associate import associate
from dicom_node.sender.destination import connect, echo
from dicom_node.sender.errors import ClassRefusedError, UnreachableError
from kit.needs import program
from kit.peers import LOOPBACK, Server, eventually, free_port
from kit.phantoms import photograph, save
from kit.wire import ODD_TERMS, PHOTOGRAPH, Relay, pdu, sub_item, terms, trickled


def test_a_quick_answer_reaches_its_caller_though_the_reactor_looks_first():
    with StandInPacs(free_port()) as pacs:
        peer = {"ae_title": "PACS", "host": LOOPBACK, "port": pacs.port}
        config = parse_config(tomlkit.dumps({"node": {}, "peers": {"pacs": peer}}), Path("n.toml"))
        with associate(config, config.peers["pacs"], [Verification]) as association:
            dimse, send = association.dimse, association.dimse.send_msg

            def send_and_let_the_reactor_look(*request):
                send(*request)
                eventually(dimse.msg_queue.qsize)
                assert dimse.get_msg(block=False) == (None, None)

            dimse.send_msg = send_and_let_the_reactor_look
            assert association.send_c_echo().Status == 0


@pytest.fixture(scope="module")
def storescp(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("storescp"), free_port()
    with Server(folder, [program("storescp"), "--fork", port], port) as server:
        yield server


def site(relay, seconds=60):
    peer = {"ae_title": "PACS", "host": LOOPBACK, "port": relay.server_address[1]}
    return Config(node={}, peers={"pacs": peer}, limits={"stall_seconds": seconds})


def answered(number, result, syntax):
    return sub_item(0x21, bytes([number, 0, result, 0]) + (syntax and sub_item(0x40, syntax)))


EXPLICIT = uid.ExplicitVRLittleEndian.encode()
ODD_ACCEPTANCES = {
    name: terms(answered(1, 0, EXPLICIT), **odd) for name, odd in ODD_TERMS.items()
} | {
    "a syntax padded with NULs": terms(answered(1, 0, EXPLICIT + bytes(3))),
    "a syntax padded with a space": terms(answered(1, 0, EXPLICIT + b" ")),
    "a refusal with no syntax": terms(answered(1, 0, EXPLICIT) + answered(3, 4, b"")),
    "a refusal for an unknown reason": terms(answered(1, 0, EXPLICIT) + answered(3, 9, b"\xff")),
    "a context that was not proposed": terms(answered(1, 0, EXPLICIT) + answered(8, 0, EXPLICIT)),
}


@pytest.mark.parametrize("acceptance", ODD_ACCEPTANCES.values(), ids=ODD_ACCEPTANCES)
def test_an_odd_acceptance_is_an_acceptance(storescp, tmp_path, acceptance):
    (file,) = save([image := photograph()], tmp_path)
    with (
        Relay(0, storescp.port, lambda _: [pdu(2, acceptance)]) as relay,
        connect(site(relay), "pacs", [PHOTOGRAPH]) as store,
    ):
        assert store(file, PHOTOGRAPH) == ""
    assert dcmread(*storescp.folder.glob(f"*{image.SOPInstanceUID}")).PixelData == image.PixelData


@pytest.mark.parametrize("syntax", [b"", uid.JPEGBaseline8Bit.encode()])
def test_an_acceptance_in_a_syntax_that_was_not_proposed_is_a_refusal(storescp, syntax):
    with (
        Relay(0, storescp.port, lambda _: [pdu(2, terms(answered(1, 0, syntax)))]) as relay,
        pytest.raises(ClassRefusedError),
    ):
        echo(site(relay), "pacs")


@pytest.mark.parametrize(
    ("seconds", "pieces", "why"),
    [
        (60, [pdu(3, b"\0\7\1\x09")], "rejected the association without a reason"),
        (60, [pdu(3, b"\0\2\3\0")], "too busy"),
        (60, [pdu(7, b"\0\0\x09\x09")], "no DICOM answer"),
        (60, [b"\2\0\xff\xff\xff\xff"], "no DICOM answer"),
        (60, [b"HTTP/1.1 400 Bad Request\r\n\r\n"], "no DICOM answer"),
        (1, trickled(pdu(2, bytes(2000))), "no DICOM answer"),
    ],
)
@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_any_other_answer_is_explained_and_not_waited_out(storescp, seconds, pieces, why):
    with (
        Relay(0, storescp.port, lambda _: pieces) as relay,
        pytest.raises(UnreachableError, match=why),
    ):
        echo(site(relay, seconds), "pacs")


def test_dcmtks_refusal_of_one_object_is_final_and_leaves_the_next_alone(storescp, tmp_path):
    sound, mislabelled = save([photograph(), photograph()], tmp_path)
    before, _, after = mislabelled.read_bytes().rpartition(PHOTOGRAPH.encode())
    mislabelled.write_bytes(before + uid.OphthalmicPhotography16BitImageStorage.encode() + after)
    with (
        Relay(0, storescp.port, lambda acceptance: [pdu(2, acceptance)]) as relay,
        connect(site(relay), "pacs", [PHOTOGRAPH]) as store,
    ):
        with pytest.raises(ClassRefusedError, match="0xA900"):
            store(mislabelled, PHOTOGRAPH)
        assert store(sound, PHOTOGRAPH) == ""
