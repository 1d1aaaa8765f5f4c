"""One destination's trouble is its own."""

import socket

from dicom_node.demo.pacs import StandInPacs
from kit.nodes import Node, route
from kit.peers import LOOPBACK, free_port
from kit.phantoms import photograph


def test_a_mute_peer_holds_up_no_other_and_its_failed_jobs_can_be_replayed(tmp_path, pacs):
    port = free_port()
    peers = {"mute": {"ae_title": "PACS", "host": LOOPBACK, "port": port, "seg_form": "strict"}}
    routes = [route("flat", "OP", send_to=["mute", "pacs"], report=False, overlay=False)]
    settings = {"peers": peers, "routes": routes, "node": {"retry_hours": 0.002}}
    with Node(tmp_path, pacs_port=pacs.port, **settings) as node:
        with socket.create_server((LOOPBACK, port)):
            node.send([photograph(), photograph()])
            node.until(lambda: len(pacs.received) == 2)
            assert [job.state for job in node.jobs()] == ["sending"] * 2
        assert "mute: gave up" in node.reaches("failed", "failed")[0].reason
        with StandInPacs(port) as revived:
            assert node.cli("jobs", "retry", 1).returncode == 0
            node.reaches("delivered", "failed")
    (strict,), viewer = revived.received, pacs.received[0]
    assert len(pacs.received) == 2 and strict.PixelData == viewer.PixelData
    groups = [seg.SharedFunctionalGroupsSequence[0] for seg in (strict, viewer)]
    assert ["PlaneOrientationSequence" in group for group in groups] == [False, True]
