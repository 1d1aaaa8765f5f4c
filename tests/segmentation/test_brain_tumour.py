"""The shipped brain model, on whole heads and on what it must not answer."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from kit import brains
from kit.imaging import Bench, scanner_files
from kit.needs import shared_data
from segmentation.bundle import find_bundle
from segmentation.model import Model
from segmentation.segmenter import Candidate
from segmentation.volume import Grid
from training.data.files import read_image
from training.metrics import dice


@pytest.fixture(scope="module")
def model():
    return Model.load(find_bundle("brain-tumour"))


@pytest.fixture(scope="module")
def head():
    return brains.scanned(scanner_files("mr-siemens-t1-sag"))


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


@pytest.mark.parametrize("sequence", brains.HEADERS)
def test_nine_in_ten_codes_of_each_sequence_name_it(sequence, model):
    paths = [
        path
        for name in ("brats", "heads-glioma", "heads-after-surgery", "heads-no-tumour")
        for path in shared_data(f"{name}/test").glob(f"*/*_{sequence}.nii.gz")
    ]
    organs = map(model.preprocessor.organ, map(read_image, paths))
    named = [model.manifest.inputs[model.preprocessor.probabilities(o).argmax()] for o in organs]
    assert named.count(sequence) >= 0.9 * len(named) > 0


def test_a_study_without_names_in_thick_slices_that_moved_gives_nearly_the_same(model):
    _, *patient = next(islice(brains.brats_cases(shared_data("brats/test")), 1, None))
    volumes = {name: patient[0][name] for name in model.manifest.inputs}
    plain = model.segment(volumes)
    thick = brains.as_thick_slices(volumes, np.random.default_rng(0))
    unnamed = model.segment([Candidate(volume) for volume in thick.values()])
    assert unnamed.inputs == plain.inputs and not (plain.doubts or unnamed.doubts)
    assert dice(plain.masks[0], patient[1]) > 80
    expected = brains.resliced(volumes["t1ce"].holding(plain.masks), 0, 5).voxels > 0.5
    assert dice(unnamed.masks[0], expected[0]) > 85


def test_the_domain_codes_do_real_work(model):
    _, volumes, truth = next(brains.brats_cases(shared_data("brats/test")))
    study = [Candidate(volumes[name]) for name in sorted(volumes)]
    own = np.mean(list(map(dice, model.segment(study).masks, truth)))
    with brains.constant_code(model):
        constant = np.mean(list(map(dice, model.segment(study).masks, truth)))
    assert own > constant + 5


def test_a_header_that_names_another_sequence_is_doubted(model, patient):
    assert "taken as t1ce looks like t2" in model.segment({"t1ce": patient[0]["t2"]}).doubt


def test_another_patient_s_series_is_left_out(model, patient):
    *_, (_, other, _) = brains.brats_cases(shared_data("brats/test"))
    prediction = model.segment({"t1ce": patient[0]["t1ce"], "flair": other["flair"]})
    assert list(prediction.inputs) == ["t1ce"] and "can't be aligned" in prediction.doubt


MARKED = pytest.mark.xfail(strict=True, reason="a dark area of the left parietal lobe is marked")


@pytest.mark.parametrize("name", ["IXI217", pytest.param("IXI448", marks=MARKED)])
def test_wide_ventricles_are_no_tumour(name, model):
    t1 = read_image(shared_data(f"heads-no-tumour/test/{name}/{name}_t1.nii.gz"))
    assert not model.segment({"t1": t1}).masks.any()


def test_a_false_finding_beside_wide_ventricles_is_doubted_and_spares_them(model):
    folder = shared_data("heads-no-tumour/test/IXI448")
    t1, parts = (read_image(folder / f"IXI448_{name}.nii.gz") for name in ("t1", "brain"))
    prediction = model.segment({"t1": t1})
    assert prediction.doubt and not prediction.masks[0][parts.voxels[0] == 2].any()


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
