"""The shipped brain model, on whole heads and on what it must not answer."""

from dataclasses import replace

import numpy as np
import pytest

from segmentation.bundle import find_bundle
from segmentation.model import Model
from segmentation.volume import Grid
from tests import brains
from tests.imaging import Bench, scanner_files
from tests.needs import shared_data
from training.metrics import dice


@pytest.fixture(scope="module")
def model():
    return Model.load(find_bundle("brain-tumour"))


@pytest.fixture(scope="module")
def head(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("head"))
    return brains.scanned(bench, scanner_files("mr-siemens-t1-sag"))


@pytest.fixture(scope="module")
def patient():
    _, volumes, truth = next(brains.brats_cases(shared_data("brats/test")))
    return volumes, truth[0]


@pytest.mark.parametrize("name", brains.VOLUNTEERS)
def test_a_healthy_head_passes_with_no_tumour(name, tmp_path):
    outcome = Bench(tmp_path).run(scanner_files(name), find_bundle("brain-tumour")).outcome
    assert outcome.hold is None
    assert [(each.label, each.value < 1) for each in outcome.measurements] == [
        ("Whole tumour", True)
    ]


def test_nine_in_ten_series_go_to_the_expert_of_their_sequence(model):
    suited = []
    for _, volumes, _ in brains.brats_cases(shared_data("brats/test")):
        for name, expert in zip(model.manifest.experts, model.experts, strict=True):
            view = model.frame(volumes[name]).normalised()
            suited.append(model.expert(view, model.code(view)) == (expert, None))
    assert np.mean(suited) >= 0.9


def test_a_tumour_is_found_inside_a_head(model, head, patient):
    flair, cavity = patient[0]["flair"], model.extractor.segment(head).masks[0]
    layers = replace(flair, voxels=np.stack([flair.voxels[0], patient[1]]))
    brain, truth = brains.moved_into(head, cavity, layers)
    prediction = model.segment(brains.set_inside(head, cavity, brain))
    assert prediction.doubt is None
    assert dice(prediction.masks[0], truth > 0.5) > 75


def test_the_plane_of_the_slices_makes_no_difference(model, patient):
    axial = patient[0]["t2"]
    sagittal = model.segment(brains.resliced(axial, 2)).masks[0]
    assert dice(sagittal.transpose(1, 2, 0), model.segment(axial).masks[0]) > 99


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda v: replace(v, voxels=v.voxels[:, :20], origins=v.origins[:20]), "only part"),
        (lambda v: replace(v, voxels=v.voxels.max() - v.voxels), "brain"),
        (lambda v: replace(v, voxels=v.voxels * 20 // v.voxels.max()), "nearly black"),
    ],
    ids=["half", "inverted", "dark"],
)
def test_a_spoilt_head_is_doubted(spoil, reason, model, head):
    assert reason in model.segment(spoil(head)).doubt


@pytest.mark.parametrize("sequence", brains.HEADERS)
def test_a_brain_inverted_on_its_black_background_is_doubted(sequence, model, patient):
    voxels = patient[0][sequence].voxels
    negative = replace(patient[0][sequence], voxels=(voxels.max() - voxels) * (voxels > 0))
    assert model.segment(negative).doubt


@pytest.mark.parametrize("shape", [(2, 2, 2), (2, 90, 90), (90, 2, 3), (100, 100, 100)])
@pytest.mark.parametrize("noise", [0, 50])
def test_any_volume_gets_masks_of_its_shape_and_a_doubt(shape, noise, model):
    voxels = np.random.default_rng(0).normal(200, noise, (1, *shape))
    prediction = model.segment(Grid((0, 0, 0), (1, 1, 1), shape).holding(voxels))
    assert prediction.masks.shape == (3, *shape) and prediction.doubt
