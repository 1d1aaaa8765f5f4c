from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import cv2
import numpy as np
import pytest
import skimage.data
import torch

from kit.bundles import threshold_bundle
from segmentation.bundle import WEIGHTS, BundleError, find_bundle
from segmentation.model import Model
from segmentation.volume import Volume
from training.metrics import dice

A = cv2.resize(skimage.data.retina(), (700, 700), interpolation=cv2.INTER_AREA)
B = np.ascontiguousarray(A[::-1, :, [1, 1, 2]])


@pytest.fixture(scope="module")
def model():
    return Model.load(find_bundle("retinal-vessels"))


@pytest.fixture(scope="module")
def alone():
    return Model.load(find_bundle("retinal-vessels")).segment(A)


def test_vessels_come_back_at_the_photograph_s_size_within_its_field(alone):
    assert alone.masks.shape == (1, 700, 700)
    assert 0.06 < alone.masks.sum() / alone.field.sum() < 0.16
    assert not alone.masks[0, ~alone.field].any()
    assert alone.doubt is None


def test_a_result_is_the_same_alone_after_and_beside_another(model, alone):
    model.segment(B)
    assert np.array_equal(model.segment(A).masks, alone.masks)
    with ThreadPoolExecutor(2) as pool:
        beside, _ = pool.map(model.segment, [A, B])
    assert np.array_equal(beside.masks, alone.masks)


def test_inference_changes_nothing_and_takes_no_gradient(model):
    before, gradients = deepcopy(model.predictor.network.state_dict()), []
    hooks = [
        module.register_forward_hook(lambda *_: gradients.append(torch.is_grad_enabled()))
        for module in model.predictor.network.modules()
    ]
    model.segment(B)
    for hook in hooks:
        hook.remove()
    assert gradients and not any(gradients)
    assert all(parameter.grad is None for parameter in model.predictor.network.parameters())
    assert all(
        torch.equal(before[key], value)
        for key, value in model.predictor.network.state_dict().items()
    )


def test_another_domain_code_changes_the_mask(model):
    image, other = (model.preprocessor.single(each).image.normalised() for each in (A, B))
    codes = map(model.predictor.network.codes, (image, other))
    own, foreign = (model.predictor.predict(image, code).logits > 0 for code in codes)
    assert (own != foreign).sum() > 100


def captioned(image):
    canvas = np.pad(image, [(40, 90), (200, 150), (0, 0)])
    cv2.putText(canvas, "OD 45 deg 2020-01-01", (5, 60), cv2.FONT_HERSHEY_SIMPLEX, 1, (255,) * 3, 2)
    return canvas


@pytest.mark.parametrize(
    ("change", "crop"),
    [
        (lambda image: image[..., 1:2], np.s_[:]),
        (lambda image: image.astype(np.uint16) * 16, np.s_[:]),
        (lambda image: (image * [0.5, 1, 1.3]).astype(np.float32), np.s_[:]),
        (captioned, np.s_[:, 40:740, 200:900]),
    ],
    ids=["grey", "12 bits", "colour cast", "border and text"],
)
def test_the_same_eye_in_another_form_gives_nearly_the_same_mask(change, crop, model, alone):
    prediction = model.segment(change(A))
    assert dice(prediction.masks[crop], alone.masks) > 88
    assert prediction.doubt is None


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros((64, 64), np.uint8), "rows, columns"),
        (np.zeros((2, 64, 3), np.uint8), "too small"),
        (np.full((64, 64, 1), np.nan, np.float32), "not finite"),
        (Volume.from_affine(np.zeros((1, 4, 4, 4)), np.eye(4)), "not a volume"),
    ],
)
def test_unusable_input_is_refused(image, message, model):
    with pytest.raises(ValueError, match=message):
        model.segment(image)


def test_a_volume_s_masks_come_back_on_its_own_voxels(tmp_path):
    model = Model.load(find_bundle(threshold_bundle(tmp_path, dimensions=3, segments=2)))
    voxels = np.zeros((1, 21, 30, 33), np.float32)
    voxels[0, 5:15, 6:12, 20:30], voxels[0, 8:12, 8:10, 22:26] = 600, 1000
    affine = np.diag([2.0, -2, 2, 1])
    masks = model.segment(Volume.from_affine(voxels, affine)).masks
    assert np.array_equal(masks, [voxels[0] > 0, voxels[0] > 600])
    assert not model.segment(Volume.from_affine(0 * voxels + 7, affine)).masks.any()

    model = Model.of(model.manifest.model_copy(update={"exclusive": True}), model.predictor, None)
    assert model.segment(Volume.from_affine(voxels, affine)).masks.sum(axis=0).max() == 1
    with pytest.raises(ValueError, match="too large"):
        model.segment(Volume.from_affine(voxels, np.diag([30.0, 30, 30, 1])))


def test_broken_weights_are_one_clear_line(tmp_path):
    (threshold_bundle(tmp_path, dimensions=2) / WEIGHTS).write_bytes(b"not weights")
    with pytest.raises(BundleError, match="can't be read"):
        Model.load(find_bundle(tmp_path))
