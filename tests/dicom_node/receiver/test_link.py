import random
from contextlib import suppress

import pytest
from pynetdicom.dsutils import encode

from dicom_node.demo.pacs import send
from kit.phantoms import photograph
from kit.wire import ODD_TERMS, Wire, pdu


def test_what_is_not_dicom_is_dropped_and_explained(scp):
    wire = Wire(scp.port)
    wire.socket.sendall(b"GET / HTTP/1.0\r\n\r\n")
    assert wire.is_dropped() and "not DICOM" in scp.refusal().reason


def test_a_health_check_that_only_connects_is_no_refusal(scp):
    Wire(scp.port).socket.close()
    assert send([photograph()], scp.port) == [0]
    assert scp.ledger.audit.refusals() == []


def test_garbled_pdus_never_raise_or_stop_the_receiver(scp, caplog):
    rng = random.Random(0)
    for number in range(120):
        wire = Wire(scp.port)
        body = rng.randbytes(rng.choice([0, 3, 9, 70, 200]))
        if number % 3:
            wire.associate()
            prefix = (len(body) + 2).to_bytes(4, "big") + b"\1\3" if number % 3 == 1 else b""
            wire.socket.sendall(pdu(4, prefix + body))
        else:
            wire.socket.sendall(pdu(1, body))
        with suppress(OSError):
            wire.socket.shutdown(1)
        assert wire.is_dropped()
    assert "unexpected" not in caplog.text
    assert send([photograph()], scp.port) == [0]


ODD_REQUESTS = ODD_TERMS | {
    "UIDs padded with NULs": {"padding": b"\0\0\0"},
    "UIDs padded with a space": {"padding": b" "},
}


def test_a_request_is_accepted_whatever_it_holds_that_the_node_does_not_need(scp):
    for name, oddities in ODD_REQUESTS.items():
        wire = Wire(scp.port)
        assert wire.associate(**oddities) == 2, name
        wire.begin_store()
        wire.data(encode(photograph(), False, True), last=True)
        assert wire.status() == 0, name
    assert len(scp.stored()) == len(ODD_REQUESTS) and scp.ledger.audit.refusals() == []


@pytest.mark.parametrize(("title", "noted"), [(b"R\xd6NTGEN\\1\0", "RÖNTGEN\\1"), (b"", "")])
def test_a_title_that_no_peer_can_have_is_rejected_by_name(scp, title, noted):
    assert Wire(scp.port).associate(titles=b"ADAPTSEG".ljust(16) + title.ljust(16)) == 3
    assert (scp.refusal().calling_ae, scp.refusal().reason) == (noted, "no peer has this AE title")
