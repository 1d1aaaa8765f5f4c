"""The main job: Orthanc routes real photographs in, and gets the shipped model's SEGs back."""

import numpy as np
from PIL import Image

from dicom_node.demo.photograph import photograph_dataset
from kit.imaging import dciodvfy_errors
from kit.needs import shared_data
from kit.nodes import Node, route
from kit.peers import Orthanc, free_port


def test_orthanc_gets_a_good_seg_for_each_chase_photograph(tmp_path, queue):
    chase, port = shared_data("fundus/chase/test"), free_port()
    sent = {
        path.stem: photograph_dataset(path.read_bytes(), name="Secret^Name", id_="SECRET-ID")
        for path in sorted((chase / "images").iterdir())
    }
    routes = [route("retinal-vessels", "OP")]
    with (
        Orthanc(tmp_path / "orthanc", node_port=port) as orthanc,
        Node(tmp_path, port=port, pacs_port=orthanc.port, routes=routes, queue=queue) as node,
    ):
        orthanc.route(sent.values())
        node.reaches(*["delivered"] * 8)
        segs = {seg.StudyInstanceUID: seg for seg in orthanc.datasets("SEG")}
        assert len(orthanc.find("SEG")) == 8
        assert [job["state"] for job in node.listed_jobs()] == ["delivered"] * 8
        assert "secret" not in (node.log + node.cli("audit").stdout).lower()

    scores = []
    for name, photograph in sent.items():
        seg = segs[photograph.StudyInstanceUID]
        mask, label = seg.pixel_array > 0, np.array(Image.open(chase / f"labels/{name}.png")) > 0
        scores.append(200 * (mask & label).sum() / (mask.sum() + label.sum()))
        seg.save_as(tmp_path / "seg.dcm")
        assert dciodvfy_errors(tmp_path / "seg.dcm") == []
    assert np.mean(scores) >= 77
