"""What a first run on somebody's own 3D set meets."""

import numpy as np
import PIL.Image
import pytest

from segmentation.plans import VolumeSettings
from segmentation.preprocessing.scan import PreprocessedVolume
from segmentation.volume import Volume
from tests.training import layouts
from training.data.files import read_image
from training.errors import TrainingError


def test_a_ct_looks_the_same_windowed_as_in_training_or_padded_as_by_a_scanner():
    settings = VolumeSettings(spacing=(1, 1, 1), intensity=(-50, 200))
    ct = np.full((1, 12, 24, 24), -1000, np.float32)
    ct[..., 4:20, 4:20] = -100
    ct[..., 8:16, 8:16] = 120
    padded = np.where(np.arange(24) < 2, np.float32(-3024), ct)
    image = PreprocessedVolume.around(
        Volume.from_affine(ct, np.eye(4)[[2, 1, 0, 3]]), settings, channels=1
    )
    trained, *served = (
        PreprocessedVolume(pixels, image.grid, image.box, image.source, settings).normalised()
        for pixels in (ct.clip(-50, 200), ct, padded)
    )
    for each in served:
        assert (each.inside == trained.inside).all() and (each.pixels == trained.pixels).all()


def test_evaluating_on_the_training_set_says_so_and_resuming_on_other_cases_is_refused(
    adaptive_unet, tmp_path
):
    data, model = layouts.decathlon(tmp_path / "data"), tmp_path / "model"
    recipe = layouts.tiny_recipe(tmp_path, 3)
    train = "train", data, "--recipe", recipe, "--out", model, "--steps", 3, "--each-channel"
    adaptive_unet(*train)
    note = adaptive_unet("evaluate", model, data, "--out", tmp_path / "e").err
    assert "6 of these 8 cases" in note and "on the other 2" in " ".join(note.split())

    for part in ("imagesTr", "labelsTr"):
        (data / part / "ball_0.nii.gz").rename(data / part / "ball_9.nii.gz")
    assert "the cases differ" in adaptive_unet(*train, "--resume", status=2).err


def test_the_channels_of_plain_folders_go_by_number(adaptive_unet, tmp_path):
    data = layouts.decathlon(tmp_path / "data")
    (data / "dataset.json").unlink()
    for part in ("images", "labels"):
        (data / f"{part}Tr").rename(data / part)
    train = "train", data, "--out", tmp_path / "model", "--dry-run", "--channels"
    assert 'channels = ["1"]' in adaptive_unet(*train, "1").out
    assert "only: 0, 1" in " ".join(adaptive_unet(*train, "flair", status=2).err.split())


def test_a_tiff_stack_is_not_taken_for_its_first_page(tmp_path):
    page = PIL.Image.new("L", (8, 8))
    page.save(tmp_path / "a.tif", save_all=True, append_images=[page])
    with pytest.raises(TrainingError, match="several pages"):
        read_image(tmp_path / "a.tif")
