"""A PACS that routes every new object to the node, the node's own results among them."""

from kit.nodes import Node, route
from kit.peers import Orthanc, free_port
from kit.phantoms import enhanced, slices

EVERYTHING = "function OnStoredInstance(id) SendToModality(id, 'node') end"


def test_each_kind_of_result_is_stored_once_and_starts_no_job(tmp_path):
    (script := tmp_path / "route.lua").write_text(EVERYTHING)
    port, kinds = free_port(), ["MR", "SEG", "SR", "OT", "RTSTRUCT"]
    routes = [route("solid", kinds, rtstruct=True, overlay=True), route("flat", kinds)]
    with (
        Orthanc(tmp_path / "orthanc", node_port=port, LuaScripts=[str(script)]) as orthanc,
        Node(tmp_path, port=port, pacs_port=orthanc.port, routes=routes) as node,
    ):
        orthanc.upload([source := enhanced(slices())])
        node.reaches("delivered", *["skipped"] * 4)
        assert len(orthanc.call("GET", "/series").json()) == len(kinds)
        (structures,) = orthanc.datasets("RTSTRUCT")
    assert structures.FrameOfReferenceUID == source.FrameOfReferenceUID
    assert structures.ROIContourSequence[0].ContourSequence
