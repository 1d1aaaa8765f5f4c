"""A shadow model runs after the live one, sends nothing, and is compared."""

import pytest

from dicom_node.errors import ConfigError
from kit.bundles import threshold_bundle
from kit.edits import edited, halved
from kit.imaging import seg_masks
from kit.phantoms import photograph
from kit.simulation import loaded
from kit.studies import images_in, study_of


def shadow(node, modality, folder):
    node.routes[modality]["shadow"] = str(folder)
    node.configure()


def comparisons(node):
    return {each.title: each.segments for each in node.ledger.agreements.of(1)}


def test_a_shadow_sends_nothing_and_is_scored_on_a_late_correction(node):
    shadow(node, "MR", loaded("study", 2).bundle.path)
    node.configure(node={"retention_days": 0})
    node.send(images_in(*study_of().values()))
    for step in (node.plan, lambda: node.wait(31), node.plan):
        step()
    assert node.states() == ["queued"] and node.shadow_runner.step()  # it rests
    for step in (node.segment, node.dispatch, node.housekeeper.step):
        step()
    assert node.run() == ["delivered"] and node.jobs()[0].summary()["model_version"] == "1"
    (seg,) = node.segs()
    ((title, segments),) = comparisons(node).items()
    assert title == "study 2, as a shadow, against the live model"
    assert [each.dice for each in segments] == [100] * 3
    node.expire()
    assert not list(node.spool.root.glob("*/*"))
    node.send([edited(seg, halved(seg_masks(seg)))])
    node.run()
    found = comparisons(node)
    assert found["study 1 against correction 1"][0].dice < 80
    assert found["study 2, as a shadow, against correction 1"] == found[next(iter(found))]


def test_a_shadow_of_other_inputs_runs_on_a_study_that_is_sent_again(node, tmp_path):
    node.send(images := images_in(*study_of().values()))
    node.run()
    shadow(node, "MR", threshold_bundle(tmp_path / "coarse", dimensions=3, spacing=12.0))
    node.send(images)
    assert node.run() == ["delivered"] and len(node.segs()) == 1
    ((found,),) = comparisons(node).values()
    assert 0 < found.dice < 100 and found.size != found.reference_size


def test_a_shadow_that_fails_says_why_and_holds_nothing(node, tmp_path):
    shadow(node, "OP", folder := threshold_bundle(tmp_path / "next", dimensions=2))
    assert node.config.shadows
    (folder / "weights.safetensors").unlink()
    node.send([photograph()])
    assert node.run() == ["delivered"]
    assert "not a model bundle" in node.ledger.shadows.of(1)[0].remark


def test_a_shadow_of_another_dimension_is_refused(node):
    shadow(node, "OP", loaded("solid").bundle.path)
    with pytest.raises(ConfigError, match="one takes volumes"):
        _ = node.config.every_bundle
