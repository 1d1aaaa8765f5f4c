"""Import real nnU-Nets, and get from DICOM the voxels that nnU-Net's own command gives."""

import json
import pickle
import shutil
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
import SimpleITK as sitk
import torch

from dicom_node.demo.pacs import StandInPacs
from kit import nodes
from kit.imaging import PHOTOGRAPHIC, Bench, seg_masks, seg_points
from kit.peers import free_port
from kit.phantoms import (
    CORONAL,
    SAGITTAL,
    Geometry,
    depth_in_blobs,
    phantom,
    photograph,
    save,
    slices,
    spotted,
)
from segmentation import bundle as bundles
from segmentation.bundle import BundleError, find_bundle
from segmentation.nnunet.arrays import OrientedVolume
from segmentation.segmenter import Candidate, load_segmenter
from segmentation.volume import Volume
from tests.training.nnunets import NAME, NnUNets, values_at, write_volume
from training.metrics import dice
from training.nnunet.folder import read_checkpoint

AXIAL = Geometry(spacing=(3, 2.5), shape=(20, 24), heights=tuple(range(-30, 31, 4)))
# The same points, stored in other ways.
FLIPPED = replace(AXIAL, axes=((-1, 0, 0), (0, 1, 0)))
AS_CORONAL = Geometry(CORONAL, (4, 2.5), (16, 24), tuple(np.arange(-28.5, 29, 3)))
AS_SAGITTAL = Geometry(SAGITTAL, (4, 3), (16, 20), tuple(np.arange(-28.75, 29, 2.5)))
UNSEEN = 9


@pytest.fixture
def nnunets(tmp_path, monkeypatch):
    return NnUNets(tmp_path / "nnunet", monkeypatch)


def field(seed, channel=0):
    """The phantom's brightness, shifted and striped in its own way for each case and channel."""
    shift = np.random.default_rng(seed).uniform(-5, 5, 3)

    def brightness(points):
        return (phantom(points + shift) + 20 + 15 * np.sin(points @ (1, 2, 3 + channel))).round()

    return brightness, lambda points: depth_in_blobs(points + shift)


def write_case(folder, seed, orientation, channels=1, geometry=AXIAL):
    for channel in range(channels):
        values = field(seed, channel)[0](geometry.points).astype(np.int16)
        write_volume(folder / f"c{seed}_{channel:04}.nii.gz", geometry, values, orientation)
    return folder


def write_set(nnunets, orientation, channels=1):
    for seed in range(5):
        write_case(nnunets.raw / "imagesTr", seed, orientation, channels)
        labels = np.digitize(field(seed)[1](AXIAL.points), [0, 5]).astype(np.uint8)
        write_volume(nnunets.raw / f"labelsTr/c{seed}.nii.gz", AXIAL, labels, orientation)


def volume(geometry, brightness=phantom):
    along, down = np.array(geometry.axes, float)
    steps = down * geometry.spacing[0], along * geometry.spacing[1]
    return Volume(brightness(geometry.points)[None].astype(np.float32), geometry.origins, *steps)


def test_a_trained_nnunet_gives_its_own_voxels_for_flipped_dicom_sent_to_the_node(
    nnunets, adaptive_unet, tmp_path
):
    write_set(nnunets, "RAS")
    nnunets.describe(["MRI"], {"shell": 1, "core": 2})
    folder = nnunets.train("3d_fullres", steps=40)
    expected = nnunets.predict(write_case(tmp_path / "unseen", UNSEEN, "RAS"))
    nnunets.forget_the_data()
    brightness, depth = field(UNSEEN)
    save(slices(FLIPPED, field=field(0)[0]), tmp_path / "familiar")

    options = "--familiar", tmp_path / "familiar", "--out", tmp_path / "node/blobs"
    printed = adaptive_unet("import-nnunet", folder, *options).out
    assert "validation results are in the orientation RAS" in printed
    assert "calibrated on 1 familiar" in printed

    routes = [nodes.route("blobs", "MR")]
    with (
        StandInPacs(free_port()) as pacs,
        nodes.Node(tmp_path / "node", pacs_port=pacs.port, routes=routes) as node,
    ):
        node.send(slices(FLIPPED, field=brightness))
        node.reaches("delivered")
        (seg,) = [each for each in pacs.received if each.Modality == "SEG"]
        node.send(slices(FLIPPED, field=lambda points: 1.0 * (points[..., 0] > 20)))
        node.reaches("delivered", "held")

    masks, points = seg_masks(seg), seg_points(seg)
    assert [each.SegmentLabel.split()[0] for each in seg.SegmentSequence] == ["shell", "core"]
    assert np.array_equal(masks, [values_at(expected, points) == label for label in (1, 2)])
    assert dice(masks.any(axis=0), depth(points) > 0) > 70, "it has learnt the blobs"


@pytest.mark.parametrize(
    ("configuration", "reader", "stored", "sent"),
    [
        ("2d", "SimpleITKIO", "SPL", FLIPPED),
        ("3d_fullres", "NibabelIO", "LAS", AS_SAGITTAL),
        ("3d_fullres", "NibabelIOWithReorient", "PIR", AS_CORONAL),
        ("2d", "SimpleITKIOWithReorient", "LPS", AS_SAGITTAL),
    ],
)
def test_each_reader_s_order_of_axes_is_kept(
    configuration, reader, stored, sent, nnunets, adaptive_unet, tmp_path
):
    write_set(nnunets, stored)
    nnunets.describe(["CT"], {"shell": 1, "core": 2}, overwrite_image_reader_writer=reader)
    folder = nnunets.train(configuration)
    finer = replace(sent, spacing=tuple(0.8 * step for step in sent.spacing))  # so it is resampled
    expected = nnunets.predict(write_case(tmp_path / "unseen", UNSEEN, stored, geometry=finer))

    printed = adaptive_unet("import-nnunet", folder.parent, "--out", tmp_path / "bundle").out
    assert "no holds" in printed
    bundle = find_bundle(tmp_path / "bundle")
    assert bundle.manifest.accepts.modalities == ("CT",)
    seg = Bench(tmp_path).run(slices(finer, field=field(UNSEEN)[0], Modality="CT"), bundle).read()

    labels = values_at(expected, seg_points(seg))
    assert len(np.unique(labels)) > 1
    assert np.array_equal(seg_masks(seg), [labels == 1, labels == 2])


def test_regions_channels_and_folds_and_a_study_that_lacks_a_channel(
    nnunets, adaptive_unet, tmp_path
):
    write_set(nnunets, "RAS", channels=2)
    regions = {"whole tumor": [1, 2], "core": 2}
    nnunets.describe(["T2-FLAIR", "T1c"], regions, regions_class_order=[1, 2])
    folder = nnunets.train("3d_fullres", folds=(0, 1), mirror_axes=(1,))
    expected = nnunets.predict(write_case(tmp_path / "unseen", UNSEEN, "RAS", channels=2))
    nnunets.forget_the_data()
    adaptive_unet("import-nnunet", folder, "--familiar", nnunets.raw, "--out", tmp_path / "bundle")
    bundle, bench = find_bundle(tmp_path / "bundle"), Bench(tmp_path)
    assert bundle.manifest.inputs == ("flair", "t1ce")
    assert bundle.manifest.segments[0].measurements == ("lesions", "diameters")
    flair = slices(FLIPPED, field=field(UNSEEN, 0)[0], SeriesDescription="FLAIR")
    t1ce = slices(AS_CORONAL, field=field(UNSEEN, 1)[0], SeriesDescription="T1 +C")

    seg = bench.run([*t1ce, *flair], bundle).read()

    labels = values_at(expected, seg_points(seg))
    assert len(np.unique(labels)) == 3
    assert np.array_equal(seg_masks(seg), [labels > 0, labels == 2])
    unnamed = [Candidate(volume(AXIAL), ("flair",)), Candidate(volume(AXIAL))]
    with pytest.raises(ValueError, match="no series is known to be the t1ce"):
        load_segmenter(bundle).segment(unnamed)
    printed = adaptive_unet("evaluate", bundle.path, nnunets.raw, "--json", "--out", tmp_path / "e")
    assert [list(json.loads(line)["dice"]) for line in printed.out.splitlines()] == [[*regions]] * 5

    cut = volume(replace(AXIAL, heights=(-30, -25, -20, -15)))
    doubts = load_segmenter(bundle).segment({"flair": volume(AXIAL), "t1ce": cut}).doubts
    assert "partial-organ" in [doubt.code for doubt in doubts]


def test_a_model_of_pictures_and_what_import_refuses(nnunets, adaptive_unet, tmp_path, monkeypatch):
    picture = spotted(48, 60)[0]
    for seed in range(2):
        PIL.Image.fromarray(np.roll(picture, seed, 0)).save(
            nnunets.raw / f"imagesTr/{seed}_0000.png"
        )
        label = np.roll(picture[..., 0] > picture.mean(), seed, 0).astype(np.uint8)
        PIL.Image.fromarray(label).save(nnunets.raw / f"labelsTr/{seed}.png")
    nnunets.describe(["R", "G", "B"], {"spot": 1}, ".png")
    folder = nnunets.train("2d", folds=("all",))
    (tmp_path / "unseen").mkdir()
    shutil.copy(nnunets.raw / "imagesTr/0_0000.png", tmp_path / "unseen")
    expected = sitk.GetArrayFromImage(nnunets.predict(tmp_path / "unseen")) == 1
    command = "import-nnunet", folder, "--modality", PHOTOGRAPHIC[0], "--out"
    adaptive_unet(*command, out := tmp_path / "bundle")

    with monkeypatch.context() as patch:
        for module, name in ((torch, "load"), (pickle, "load"), (pickle, "loads")):
            patch.delattr(module, name)
        seg = Bench(tmp_path).run([photograph(picture)], find_bundle(out)).read()
    assert expected.any() and np.array_equal(seg_masks(seg)[0, 0], expected)
    assert {path.name for path in out.iterdir()} == {
        *(bundles.MANIFEST, bundles.WEIGHTS, bundles.CARD)
    }

    assert "already holds" in adaptive_unet(*command, out, status=2).err
    tuning = "train", nnunets.raw, "--start-from", out, "--out", tmp_path / "tuned"
    assert "is an nnU-Net" in adaptive_unet(*tuning, status=2).err
    with monkeypatch.context() as patch:
        patch.setattr(bundles, "find_spec", lambda name: None)
        with pytest.raises(BundleError, match="nnunet extra"):
            find_bundle(out)

    manifest = out / bundles.MANIFEST
    manifest.write_text(manifest.read_text().replace("torch.nn.LeakyReLU", "fractions.Fraction"))
    with pytest.raises(BundleError, match=r"fractions\.Fraction is not one of"):
        load_segmenter(find_bundle(out))
    checkpoint = folder / "fold_all/checkpoint_final.pth"
    torch.save({"network_weights": {}, "init_args": tmp_path}, checkpoint)
    assert "more than weights" in adaptive_unet(*command, tmp_path / "other", status=2).err
    checkpoint.rename(checkpoint.with_name("checkpoint_best.pth"))
    assert "can name checkpoint_best" in adaptive_unet(*command, tmp_path / "other", status=2).err


def test_an_orientation_is_never_assumed_where_it_matters(nnunets, adaptive_unet, tmp_path):
    write_set(nnunets, "RAS")
    nnunets.describe(["CT"], {"LV": 1, "RV": 2})
    folder = nnunets.train("3d_fullres")
    nnunets.forget_the_data()

    def imported(name, *options, status=0):
        command = "import-nnunet", folder, "--out", tmp_path / name, *options
        printed = adaptive_unet(*command, status=status)
        return printed.err if status else find_bundle(tmp_path / name).manifest

    assert "--orientation" in imported("a", status=2)
    assert "one letter each" in imported("a", "--orientation", "RLS", status=2)
    stated = imported("a", "--orientation", "las")
    log = {"preprocessed_dataset_folder_base": str(nnunets.folder / "preprocessed" / NAME)}
    (folder / "fold_0/debug.json").write_text(json.dumps(log))
    logged = imported("b")
    assert (stated.runtime.orientation, logged.runtime.orientation) == ("LAS", "RAS")
    assert stated.version != logged.version

    (folder / "fold_0/debug.json").unlink()
    path = folder / "fold_0/checkpoint_final.pth"
    torch.save(read_checkpoint(path) | {"inference_allowed_mirroring_axes": (0, 1, 2)}, path)
    assert imported("c").runtime.orientation == "LPS"
    plans = folder / "plans.json"
    plans.write_text(plans.read_text().replace('"CTNormalization"', '"OurNormalization"'))
    assert "OurNormalization is not in" in imported("d", status=2)


@pytest.mark.parametrize("normal", [(0.55, -0.45, -0.7), (0.7, -0.45, -0.55), (1, 0, 0)])
def test_thick_slices_stay_the_slices_however_they_lie_and_are_stored(normal):
    along = np.cross(normal, (0, 0, 1))
    axes = [each / np.linalg.norm(each) for each in (along, np.cross(normal, along))]
    arrays = [
        OrientedVolume.of(volume(Geometry(each, (2, 2), (20, 24), (-9, 0, 9))), "LPS", 0).array
        for each in (axes, [-axes[0], axes[1]])
    ]
    assert len(arrays[0]) == 3 and np.allclose(*arrays, atol=1e-3)


@pytest.mark.parametrize(
    "geometry",
    [Geometry(tilt=0.3), Geometry(SAGITTAL, heights=(*range(30, 0, -2), *range(0, -31, -3)))],
)
def test_a_tilted_or_uneven_stack_is_resampled_and_its_mask_comes_back_in_place(geometry):
    oriented = OrientedVolume.of(volume(geometry), "RAS")
    assert np.array_equal(np.sign(oriented.steps), [[0, 0, 1], [0, -1, 0], [-1, 0, 0]])
    assert dice(oriented.restored(oriented.array > 500), depth_in_blobs(geometry.points) > 0) > 93
