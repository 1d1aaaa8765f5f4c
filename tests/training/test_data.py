import json
import shutil

import numpy as np
import PIL.Image
import pytest
import SimpleITK as sitk

from kit.needs import shared_data
from tests.training import layouts
from training.data.dataset import held_out, selected
from training.data.files import file_case, read_image
from training.data.layouts import open_dataset
from training.errors import TrainingError
from training.fingerprint import take_fingerprint


def checked(folder):
    return take_fingerprint(open_dataset(folder))


@pytest.mark.parametrize("layout", [layouts.decathlon, layouts.nnunet, layouts.dicom])
def test_layouts_give_the_same_voxels_labels_and_places(layout, tmp_path):
    voxels, labels = layouts.phantom(0)
    case = open_dataset(layout(tmp_path)).cases[0].read()
    order = np.argsort(case.image.origins[:, 2])
    assert np.array_equal(case.image.voxels[0, order], voxels)
    assert np.array_equal(case.labels.max(axis=0)[order], labels)
    assert np.allclose(case.image.origins[order[1]], [0, 0, 3])
    assert np.allclose([case.image.row_step, case.image.column_step], [[0, 2, 0], [2, 0, 0]])


def test_every_missing_partner_is_named_at_once(tmp_path):
    layouts.pictures(tmp_path)
    (tmp_path / "labels/case1.png").unlink()
    (tmp_path / "images/case2.jpg").unlink()
    with pytest.raises(TrainingError, match=r"(?s)case1.jpg has no label.*case2.png has no image"):
        open_dataset(tmp_path)


def test_a_label_of_another_size_and_a_broken_file_are_named(tmp_path):
    layouts.pictures(tmp_path)
    layouts.write_picture(tmp_path / "labels/case1.png", np.zeros((40, 47)))
    (tmp_path / "images/case3.jpg").write_bytes(b"not a picture")
    with pytest.raises(TrainingError, match=r"(?s)case1.png.*47×40, not 48×40.*case3.jpg can't"):
        checked(tmp_path)


def test_a_label_that_lies_elsewhere_is_named(tmp_path):
    path = layouts.nnunet(tmp_path) / "labelsTr/ball_2.nrrd"
    label = sitk.ReadImage(path)
    label.SetOrigin((0, 10, 0))
    sitk.WriteImage(label, path)
    with pytest.raises(TrainingError, match=r"ball_2.nrrd.*10.0 mm away"):
        checked(tmp_path)


@pytest.mark.parametrize(("value", "message"), [(7, "label value 7"), (0.5, "not whole numbers")])
def test_a_stray_label_value_is_named(value, message, tmp_path):
    labels = np.full(layouts.SHAPE, value, np.float32)
    layouts.write_volume(layouts.nnunet(tmp_path) / "labelsTr/ball_1.nrrd", labels)
    with pytest.raises(TrainingError, match=f"ball_1.*{message}"):
        checked(tmp_path)


def test_a_missing_sequence_is_named_unless_the_model_takes_any_of_them(tmp_path):
    (layouts.brats(tmp_path) / "c2/c2_flair.nii.gz").unlink()
    with pytest.raises(TrainingError, match="c2 has no flair"):
        selected([open_dataset(tmp_path)], {"inputs": []}, False)
    dataset, settings = selected([open_dataset(tmp_path)], {}, False)
    assert settings["inputs"] == ["t1ce", "flair"]
    assert [len(case.channels) for case in dataset.cases] == [2, 2, 1, 2]


def test_a_case_without_labels_is_named_unless_its_set_is_said_to_be_empty(tmp_path):
    (layouts.brats(tmp_path / "well") / "c2/c2_seg.nii.gz").unlink()
    with pytest.raises(TrainingError, match="c2 has no seg"):
        open_dataset(tmp_path / "well")
    dataset = open_dataset(tmp_path / "well", settings={"sets": {"well": {"empty": True}}})
    assert [case.read().labels.any() for case in dataset.cases] == [True, True, False, True]


@pytest.mark.parametrize("mode", ["1", "P", "RGB", "RGBA", "I;16"])
def test_a_mask_reads_alike_however_it_was_saved(mode, tmp_path):
    case = open_dataset(layouts.pictures(tmp_path)).cases[0]
    expected, path = case.read().labels > 0, tmp_path / "labels/case0.png"
    PIL.Image.open(path).convert(mode).save(path)
    assert np.array_equal(case.read().labels > 0, expected)


def test_channels_are_chosen_by_name_or_taken_one_by_one(tmp_path):
    dataset = open_dataset(layouts.brats(tmp_path))
    flair = dataset.with_channels(["FLAIR"]).cases[0].read().image.voxels
    assert np.array_equal(flair, 2 * layouts.phantom(0)[0][None])
    assert [case.patient for case in dataset.unstacked().cases].count("c0") == 2
    with pytest.raises(TrainingError, match="no channel 'dwi', only: t1ce, flair"):
        dataset.with_channels(["dwi"])


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("endings", ["LR", ["_visit1", "_visit2"]])
def test_both_eyes_or_visits_fall_on_one_side_of_the_split(endings, seed, tmp_path):
    cases = [file_case(f"Image_{n}{end}", [], tmp_path) for n in range(10) for end in endings]
    held = held_out(cases, 0.2, seed)
    assert held[::2] == held[1::2]
    assert sum(held) == 4


def test_the_folds_hold_each_patient_out_once(tmp_path):
    cases = [file_case(f"c{n}", [], tmp_path) for n in range(11)]
    assert (
        np.sum([held_out(cases, 1 / 3, 0, fold) for fold in range(3)], axis=0).tolist() == [1] * 11
    )


def test_training_reads_the_values_that_the_node_reads(tmp_path):
    voxels, labels = layouts.phantom(0)
    voxels[:, 0] = 4095
    series = layouts.write_series(tmp_path / "p", voxels)
    for image in series:
        image.PhotometricInterpretation = "MONOCHROME1"
        image.add_new("PixelPaddingValue", "SS", 4095)
        image.save_as(tmp_path / "p" / image.SOPInstanceUID, enforce_file_format=True)
    layouts.write_seg(tmp_path / "seg", series, {"ball": labels > 0})
    read = open_dataset(tmp_path).cases[0].read().image.voxels[0]
    assert not read[:, 0].any()
    assert np.array_equal(read[:, 1:], voxels[:, 1:].max() - voxels[:, 1:])


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_the_newest_seg_replaces_the_one_it_corrects(kind, tmp_path):
    voxels, labels = layouts.phantom(0)
    series = layouts.write_series(tmp_path / "p", voxels)
    layouts.write_seg(tmp_path / "a", series, {"ball": labels > 0}, date="20200301", kind=kind)
    layouts.write_seg(tmp_path / "b", series, {"ball (none found)": labels > 1}, date="20200201")
    dataset = open_dataset(tmp_path)
    assert [segment["label"] for segment in dataset.segments] == ["ball"]
    assert dataset.segments[0]["type"]["meaning"] == "Neoplasm"
    assert dataset.cases[0].read().labels.sum() == (labels > 0).sum()


def test_a_study_without_a_seg_and_a_seg_without_images_are_named(tmp_path):
    layouts.dicom(tmp_path / "data")
    shutil.move(tmp_path / "data/p1/seg", tmp_path / "seg")
    with pytest.raises(TrainingError, match=r"p1.*has no SEG"):
        open_dataset(tmp_path / "data")
    shutil.rmtree(tmp_path / "data")
    with pytest.raises(TrainingError, match="images that are not here"):
        open_dataset(tmp_path)


@pytest.mark.parametrize(
    ("folder", "reference", "label"),
    [("seg-dcmqi-liver", "liver_seg.nrrd", "Liver"), ("seg-dcmqi-23x38", "label.nrrd", None)],
)
def test_another_tool_s_seg_equals_that_tool_s_own_labels(folder, reference, label):
    folder = shared_data(f"dicom/{folder}")
    dataset = open_dataset(folder)
    case, expected = dataset.cases[0].read(), read_image(folder / "ref" / reference)
    value = next(s["values"][0] for s in dataset.segments if label in (None, s["label"]))
    found = (case.labels == value).any(axis=0)[np.argsort(case.image.origins[:, 2])]
    assert np.array_equal(found, expected.voxels[0, np.argsort(expected.origins[:, 2])] > 0)


def renamed(folder, *channels):
    path = layouts.decathlon(folder) / "dataset.json"
    path.write_text(
        json.dumps(json.loads(path.read_text()) | {"modality": dict(enumerate(channels))})
    )
    return open_dataset(folder)


def test_sets_that_list_their_channels_in_another_order_are_stacked_alike(tmp_path):
    sets = [renamed(tmp_path / "a", "T2", "ADC"), renamed(tmp_path / "b", "adc", "T2")]
    cases = selected(sets, {}, False)[0].cases
    assert np.array_equal(cases[0].read().image.voxels, cases[4].read().image.voxels[::-1])


def test_known_sequences_in_any_spelling_become_inputs_unless_a_thumbnail_is_asked_for(tmp_path):
    sets = [renamed(tmp_path, "FLAIR", "t1gd")]
    dataset, settings = selected(sets, {}, False)
    assert tuple(settings["inputs"]) == dataset.cases[0].channels == ("t1ce", "flair")
    assert "inputs" not in selected(sets, {"architecture": {"prior": {"side": 16}}}, False)[1]
    assert selected(sets, {"inputs": ["FLAIR", "ADC"]}, False)[1]["inputs"] == ["flair", "adc"]


def test_a_fold_that_does_not_exist_is_refused(tmp_path):
    with pytest.raises(TrainingError, match="no fold 5"):
        held_out([file_case(f"c{n}", [], tmp_path) for n in range(10)], 0.2, 0, 5)
