"""Train a tiny bundle from each layout, and serve it with the node's own command."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pydicom
import pytest

from dicom_node.demo.photograph import photograph_dataset
from kit.imaging import seg_masks
from tests.training import layouts
from training.metrics import dice

UNSEEN = 99


def serve(source, bundle, out):
    """The SEG that `dicom-node segment` writes."""
    command = [Path(sys.executable).with_name("dicom-node"), "segment", source, "--json"]
    done = subprocess.run(
        [*command, "--model", bundle, "--out", out], capture_output=True, text=True, check=True
    )
    report = json.loads(done.stdout)
    assert report["state"] == "segmented", report["reason"]
    return pydicom.dcmread(report["outputs"][0])


@pytest.mark.parametrize(
    ("layout", "label", "values"),
    [
        (layouts.brats, "Whole tumour", [1, 2]),
        (layouts.decathlon, "shell", [1]),
        (layouts.nnunet, "ball", [1, 2]),
        (layouts.dicom, "ball", [1, 2]),
    ],
)
def test_a_volume_model_finds_the_ball_in_an_unseen_series(
    layout, label, values, adaptive_unet, tmp_path
):
    data, bundle = layout(tmp_path / "data"), tmp_path / "bundle"
    recipe = layouts.tiny_recipe(tmp_path, 3)
    adaptive_unet("train", data, "--recipe", recipe, "--steps", 80, "--out", bundle)
    voxels, labels = layouts.phantom(UNSEEN)
    layouts.write_series(tmp_path / "series", voxels)

    seg = serve(tmp_path / "series", bundle, tmp_path / "out")

    assert seg.SegmentSequence[0].SegmentLabel == label
    assert dice(seg_masks(seg)[0], np.isin(labels, values)) > 85


def test_a_picture_model_is_served_and_a_correction_can_train_the_next(adaptive_unet, tmp_path):
    data, recipe = layouts.pictures(tmp_path / "data"), layouts.tiny_recipe(tmp_path, 2)
    adaptive_unet("train", data, "--recipe", recipe, "--out", tmp_path / "first")
    unseen, study = layouts.pictures(tmp_path / "unseen", UNSEEN), tmp_path / "study"
    study.mkdir()
    photograph = photograph_dataset((unseen / f"images/case{UNSEEN}.jpg").read_bytes())
    photograph.save_as(study / "photograph.dcm", enforce_file_format=True)

    seg = serve(study / "photograph.dcm", tmp_path / "first", study / "results")

    truth = layouts.phantom(UNSEEN, (40, 48))[1] > 0
    assert dice(seg.pixel_array > 0, truth) > 85
    seg.PixelData = np.packbits(truth ^ np.eye(40, 48, dtype=bool), bitorder="little").tobytes()
    seg.save_as(seg.filename)
    adaptive_unet("train", study, "--recipe", recipe, "--out", tmp_path / "second")
    printed = adaptive_unet("evaluate", tmp_path / "second", study, "--json", "--out", tmp_path)
    assert json.loads(printed.out)["dice"]["Foreground"] > 85
