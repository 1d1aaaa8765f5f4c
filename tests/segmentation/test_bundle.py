import json
import subprocess
import sys

import pytest

from kit.bundles import threshold_bundle
from segmentation.bundle import CARD, MANIFEST, WEIGHTS, BundleError, find_bundle, shipped_bundles


def edited(folder, **changes):
    path = folder / MANIFEST
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    return find_bundle(folder)


def test_shipped_models_are_small_and_have_scores_and_a_card():
    assert "retinal-vessels" in [bundle.manifest.name for bundle in shipped_bundles()]
    for bundle in shipped_bundles():
        assert bundle == find_bundle(bundle.manifest.name)
        assert (bundle.path / WEIGHTS).stat().st_size < 10e6
        card = (bundle.path / CARD).read_text()
        assert bundle.manifest.scores
        assert all(f"{score:.1f}" in card for score in bundle.manifest.scores.values())


def test_the_digest_follows_what_shapes_a_result_and_nothing_else(tmp_path):
    first = find_bundle("a", base=threshold_bundle(tmp_path / "a", dimensions=2).parent)
    assert edited(first.path, scores={"new": 1}, description="New.").digest == first.digest
    runtime = first.manifest.runtime.model_dump(mode="json")
    second = edited(
        first.path, runtime=runtime | {"preprocessing": {"kind": "photograph", "size": 64}}
    )
    (first.path / WEIGHTS).write_bytes(b"others")
    assert len({first.digest, second.digest, find_bundle(first.path).digest}) == 3


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 3}, "not of format 1 or 2"),
        ({"inputs": ["t1", "t2"]}, "several inputs"),
        ({"colour": "red"}, "colour"),
        ({"dimensions": 3}, "3D model can't take a photograph"),
        ({"segments": []}, "segments"),
    ],
)
def test_a_wrong_manifest_is_one_clear_line(changes, message, tmp_path):
    with pytest.raises(BundleError, match=message) as raised:
        edited(threshold_bundle(tmp_path, dimensions=2), **changes)
    assert "\n" not in str(raised.value)


def test_an_unknown_model_lists_the_known_ones(tmp_path):
    with pytest.raises(BundleError, match=r"unknown model 'retina'.*retinal-vessels"):
        find_bundle("retina")
    with pytest.raises(BundleError, match=MANIFEST):
        find_bundle(tmp_path)


def test_reading_bundles_and_asking_for_help_import_nothing_heavy():
    heavy = "{'torch', 'cv2', 'scipy', 'SimpleITK'}"
    code = f"import sys, segmentation.bundle, training.cli; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
