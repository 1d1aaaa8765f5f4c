"""A route with `rtstruct = true`, between the node and Orthanc."""

from kit.nodes import Node, route
from kit.peers import Orthanc, free_port
from kit.phantoms import slices


def test_orthanc_stores_the_structure_set_and_may_route_it_back(tmp_path):
    port, series, routes = free_port(), slices(), [route("solid", "MR", rtstruct=True)]
    with (
        Orthanc(tmp_path / "orthanc", node_port=port) as pacs,
        Node(tmp_path, port=port, pacs_port=pacs.port, routes=routes) as node,
    ):
        node.send(series)
        node.reaches("delivered")
        (structures,) = pacs.datasets("RTSTRUCT")
        assert structures.StudyInstanceUID == series[0].StudyInstanceUID
        assert structures.ROIContourSequence[0].ContourSequence[0].NumberOfContourPoints > 3
        pacs.route([structures])
        node.reaches("delivered", "skipped")
