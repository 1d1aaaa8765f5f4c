"""The Models page and /metrics, on what the node's real stages have recorded."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from kit.consoles import console_of
from kit.edits import dice, edited, halved
from kit.imaging import seg_masks
from kit.phantoms import photograph
from kit.simulation import loaded


@pytest.fixture
def console(node):
    """Version 1 has had a release, a discard and a correction. Version 2 was its shadow first."""
    node.routes["OP"] |= {"review": True, "shadow": str(loaded("flat", 2).bundle.path)}
    node.configure()
    node.send([photograph(Manufacturer=maker) for maker in ("A", "A", "A", '<b>"', None)])
    node.run()
    node.act("release", 1)
    for job in (2, 3, 4, 5):
        node.act("discard", job)
    node.act("retry", 3)
    node.run()
    (seg,) = node.segs()
    node.send([edited(seg, theirs := halved(ours := seg_masks(seg)))])
    node.run()
    node.dice, node.extra = dice(ours, theirs), ours.sum() - theirs.sum()
    del node.routes["OP"]["shadow"]
    node.use_models(2)
    node.run()
    node.expire()
    with console_of(node) as console:
        yield console


def test_models_shows_each_versions_verdicts_and_agreement(node, admin):
    page = admin.read("/models")
    assert "Version 1 5 0% 20% 60% Version 2 1 0% 0% 0%" in page
    for version in ("1", "2, as a shadow"):
        assert f"Version {version} Bright 1 1 {node.dice:.1f} +{node.extra:.1f} pixels" in page
        assert f"Version {version} A 1 segment" in page
    assert "Version 2 as a shadow, beside the live model It has run on 5 jobs" in page
    assert "<b>&#34;" not in admin.get("/models").text and '<b>" 1 job' in page
    job = admin.read("/jobs/1")
    assert (
        "Model flat 1" in job
        and f"flat 1 against correction 1 Bright 1: Dice {node.dice:.1f}" in job
    )


def test_metrics_has_the_same_by_version_and_scanner(node, stranger):
    text = stranger.get("/metrics").text
    found = {
        (each.name.removeprefix("dicom_node_"), *each.labels.values()): each.value
        for family in text_string_to_metric_families(text)
        for each in family.samples
    }
    names = ("results", "results_released", "results_discarded", "results_doubted")
    assert [found[name, "flat", "A", "1"] for name in names] == [3, 1, 1, 0]
    assert found["results", "flat", '<b>"', "1"] == found["results", "flat", "other", "1"] == 1
    own = ("flat", "live", "A", "Bright 1")
    assert found["correction_dice_sum", *own, "1"] == pytest.approx(node.dice)
    assert found["correction_volume_difference_sum", *own, "pixels", "1"] == node.extra
    assert found["shadow_dice_count", "flat", "shadow", "A", "Bright 1", "2"] == 3
    assert "PACS" not in text
