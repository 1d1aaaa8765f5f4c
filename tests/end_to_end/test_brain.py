"""Orthanc routes a real MR series in, and gets the shipped model's SEG and report back."""

import highdicom as hd
import pytest

from kit.brains import as_series, brats_cases, masks_on
from kit.imaging import dciodvfy_errors
from kit.needs import shared_data
from kit.nodes import Node, route
from kit.peers import Orthanc, free_port
from training.metrics import dice

LABELS = ["Whole tumour", "Tumour core", "Enhancing tumour"]


def test_orthanc_gets_three_segments_and_their_volumes_after_review(tmp_path):
    ((_, volumes, truth),) = brats_cases(shared_data("brats/test-1mm"))
    series, port = as_series(volumes["t1ce"], "t1ce"), free_port()
    routes = [route("brain-tumour", "MR", review=True)]
    with (
        Orthanc(tmp_path / "orthanc", node_port=port) as orthanc,
        Node(tmp_path, port=port, pacs_port=orthanc.port, routes=routes) as node,
    ):
        orthanc.route(series)
        (job,) = node.reaches("held")
        assert job.reason == "its route holds every result for review"
        assert orthanc.find("SEG") == []
        assert node.cli("jobs", "release", job.id).returncode == 0
        node.reaches("delivered")
        (seg,), (report,) = orthanc.datasets("SEG"), orthanc.datasets("SR")

    assert [segment.SegmentLabel for segment in seg.SegmentSequence] == LABELS
    masks = masks_on(series, seg)
    assert min(map(dice, masks, truth)) > 65
    assert (masks[1:] <= masks[:-1]).all()
    numbers = hd.sr.utils.find_content_items(report, value_type="NUM", recursive=True)
    sizes = [each for each in numbers if each.ConceptNameCodeSequence[0].CodeMeaning == "Volume"]
    stated = [float(each.MeasuredValueSequence[0].NumericValue) for each in sizes]
    assert stated == pytest.approx(masks.sum(axis=(1, 2, 3)) / 1000, abs=0.06)
    seg.save_as(tmp_path / "seg.dcm")
    assert dciodvfy_errors(tmp_path / "seg.dcm") == []
