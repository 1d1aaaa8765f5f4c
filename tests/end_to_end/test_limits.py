"""Each stated cap, tried on a real node whose memory is limited."""

import resource
import stat
import struct
import zlib
from contextlib import suppress

import numpy as np
import pytest
from pydicom import uid
from pynetdicom.dsutils import encode

from dicom_node.demo.pacs import send
from kit.nodes import Node, memory
from kit.phantoms import photograph
from kit.wire import Wire

MB = 1 << 20


@pytest.fixture
def node(tmp_path):
    """It has no routes, so no worker. At the end it must be as small, and must still receive."""
    limits = {"object_mb": 400, "associations": 4, "stall_seconds": 3}
    with Node(tmp_path, routes=[], limits=limits) as node:
        before = memory(node.process.pid, "VmHWM")
        limit = (
            memory(node.process.pid, "VmData") + 1500 * MB
        )  # mostly for the threads' unused stacks
        resource.prlimit(node.process.pid, resource.RLIMIT_DATA, (limit, limit))
        yield node
        node.until(lambda: send([photograph()], node.port) == [0])
        assert (
            memory(node.process.pid, "VmHWM") < before + 250 * MB
        )  # a header may inflate to 64 MB
        assert "Traceback" not in node.log and "unexpected" not in node.log


def storing(node, **options):
    wire = Wire(node.port)
    assert wire.associate(**options) == 2
    wire.begin_store()
    return wire


def refused_for(node, words):
    return node.until(lambda: any(words in r.reason for r in node.ledger.audit.refusals()), 30)


def test_a_pdu_past_the_cap_is_refused_before_and_after_association(node):
    for wire, kind in ((Wire(node.port), 1), (storing(node), 4)):
        wire.socket.sendall(struct.pack(">BxI", kind, 4000 * MB))
        assert wire.read()[0] == 7
    assert refused_for(node, "PDU of")


def test_an_object_past_the_cap_is_cut_off_and_leaves_nothing(node):
    wire, sent = storing(node), 0
    with suppress(ConnectionError):
        while (sent := sent + 1) < 2000:
            wire.data(bytes(MB - 6))
    assert sent < 450 and refused_for(node, "limit of 400 MB")
    assert list(node.data_dir.glob("spool/*/*")) == []


def test_a_deflate_bomb_fails_its_job_without_being_inflated(node):
    deflate = zlib.compressobj(wbits=-15)
    start = encode(photograph(PixelData=None), False, True)
    start = deflate.compress(start + struct.pack("<HH2sxxI", 0x29, 0x1010, b"OB", 3000 * MB))
    start += deflate.flush(zlib.Z_FULL_FLUSH)
    zeros = deflate.compress(bytes(MB)) + deflate.flush(zlib.Z_FULL_FLUSH)
    wire = storing(node, syntax=uid.DeflatedExplicitVRLittleEndian)
    for piece in (start, *[zeros] * 3000):
        wire.data(piece)
    wire.data(deflate.flush(), last=True)
    assert wire.status() == 0
    assert "inflates" in node.reaches("failed")[0].reason


def test_a_header_that_claims_too_much_fails_its_job(node):
    node.send([photograph(Rows=65535, Columns=65535, NumberOfFrames=10**9)])
    assert "limit" in node.reaches("failed")[0].reason


def test_silent_connections_keep_no_peer_out_and_stalled_ones_lose_their_slots(node):
    silent = [Wire(node.port) for _ in range(300)]
    stalled = [storing(node) for _ in range(4)]
    for wire in stalled:
        wire.socket.sendall(struct.pack(">BxI", 4, 1000) + b"half a PDU")
    assert Wire(node.port).associate() == 3
    assert all(wire.is_dropped() for wire in silent + stalled)
    assert refused_for(node, "stalled")


def test_a_write_that_fails_is_never_acknowledged(node):
    pid, unlimited = node.process.pid, resource.RLIM_INFINITY
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (2 * MB, unlimited))
    assert send([photograph(np.zeros((1500, 1500, 3), np.uint8))], node.port) == [0xA700]
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (4096, unlimited))  # the ledger's turn
    assert send([photograph(np.zeros((4, 4, 3), np.uint8))], node.port) == [0xA700]
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    assert list(node.data_dir.glob("spool/*/*")) == [] and node.jobs() == []


def test_the_data_folder_is_private(node):
    node.send([photograph()])
    paths = [node.data_dir, *node.data_dir.rglob("*")]
    assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []
