"""Which SEGs count as labels, and for which segments."""

import json

import numpy as np
import pytest
from pydicom import dcmread

from kit.bundles import study_bundle, threshold_bundle
from segmentation.bundle import find_bundle
from tests.training import exports, layouts
from training.data.layouts import open_dataset

ALL = ["Bright 1", "Bright 2", "Bright 3"]


@pytest.fixture
def single(tmp_path):
    return find_bundle(threshold_bundle(tmp_path / "single", dimensions=3, segments=2))


@pytest.fixture
def scored(adaptive_unet, tmp_path):
    """The Dice of each segment that `evaluate` scores, by case."""

    def run(model):
        command = "evaluate", model, tmp_path / "data", "--json", "--out", tmp_path / "scores"
        rows = map(json.loads, adaptive_unet(*command).out.splitlines())
        return {row["case"]: row["dice"] for row in rows}

    return run


def test_the_node_s_own_output_is_no_truth_until_a_reviewer_has_released_it(
    single, adaptive_unet, scored, tmp_path
):
    data = tmp_path / "data"
    series, _ = exports.write_study(data / "case-1", 0, ["image"])
    (result,) = exports.write_result(data / "case-1", single)
    for command in (("evaluate", single.path, data), ("train", data)):
        assert "no truth" in adaptive_unet(*command, "--out", tmp_path / "out", status=2).err

    exports.write_corrected(data / "case-2", 1, ["image"], ALL[:2])
    assert list(scored(single.path)) == ["case-2"]
    exports.write_record(data / "case-1", series, ALL[:2], [dcmread(result).SOPInstanceUID])
    assert [(case.name, case.is_approved) for case in open_dataset(data).cases] == [
        ("case-1", True),
        ("case-2", False),
    ]
    assert list(scored(single.path)) == ["case-2"], "a released result is never scored"
    (data / "case-1/case.json").write_text(
        json.dumps({"corrected": [dcmread(result).SOPInstanceUID]})
    )
    assert [case.is_approved for case in open_dataset(data).cases] == [False, False]


def test_a_segment_that_a_person_deleted_is_empty(single, scored, tmp_path):
    case = tmp_path / "data/p"
    series, labels = exports.write_study(case, 0, ["image"])
    exports.write_result(case, single)
    first = dict(zip(ALL, [labels > 0, labels > 1], strict=False))
    layouts.write_seg(case / "first", series["image"], first, date="20100101")
    layouts.write_seg(case / "second", series["image"], {"bright_1": labels > 1}, date="20100102")
    assert np.array_equal(open_dataset(case).cases[0].read().labels, [labels > 1])
    (scores,) = scored(single.path).values()
    assert scores[ALL[0]] > 0 and scores[ALL[1]] == 0


def test_segs_of_different_segments_add_up(tmp_path):
    series, labels = exports.write_study(tmp_path, 0, ["image"])
    layouts.write_seg(tmp_path / "a", series["image"], {"ball": labels > 0})
    layouts.write_seg(tmp_path / "b", series["image"], {"core": labels > 1}, date="20200103")
    assert open_dataset(tmp_path).cases[0].read().labels.any(axis=(1, 2, 3)).tolist() == [True] * 2


def test_a_label_map_that_nobody_corrected_is_unknown(single, scored, tmp_path):
    series, labels = exports.write_study(case := tmp_path / "data/p", 0, ["image"])
    assert len(exports.write_result(case, single, seg_type="LABELMAP")) == 2
    layouts.write_seg(case / "seg", series["image"], {ALL[0]: labels > 0})
    assert [list(scores) for scores in scored(single.path).values()] == [ALL[:1]]


@pytest.mark.parametrize("of_a_study", [False, True])
def test_segments_that_need_contrast_are_scored_only_with_it(of_a_study, scored, tmp_path):
    if of_a_study:
        model = study_bundle(tmp_path / "model")
    else:
        model = threshold_bundle(
            tmp_path / "model", dimensions=3, segments=3, needs_contrast=(1, 2)
        )
    for seed, inputs in enumerate([["flair"], ["t1"], ["t1ce"], ["flair", "t1ce"]]):
        exports.write_corrected(case := tmp_path / f"data/{seed}", seed, inputs, ALL)
        (case / "case.json").unlink()
    expected = [ALL[:1], ALL[:1], ALL, ALL if of_a_study else ALL[:1]]
    assert [list(scores) for scores in scored(model).values()] == expected


def test_an_export_names_the_series_that_their_headers_do_not(scored, tmp_path):
    exports.write_corrected(tmp_path / "data/case-1", 0, ["flair", "t1ce"], ALL, named=False)
    exports.write_corrected(tmp_path / "data/case-2", 1, ["flair"], ALL[:1], named=False)
    assert [case.channels for case in open_dataset(tmp_path / "data").cases] == [
        ("flair", "t1ce"),
        ("flair",),
    ]
    scores = scored(study_bundle(tmp_path / "model"))
    assert {name: list(each) for name, each in scores.items()} == {"case-1": ALL, "case-2": ALL[:1]}


def test_a_long_name_leaves_room_for_the_scores(single, adaptive_unet, tmp_path):
    exports.write_corrected(tmp_path / "data" / (name := "2.25." + "1" * 90), 0, ["image"], ALL[:2])
    printed = adaptive_unet("evaluate", single.path, tmp_path / "data", "--out", tmp_path).out
    row = (tmp_path / "scores.csv").read_text().splitlines()[1]
    assert row.startswith(name) and row.strip(",").split(",") in map(str.split, printed.split("\n"))


def test_segs_of_something_else_are_named(adaptive_unet, tmp_path):
    exports.write_corrected(tmp_path / "data/case-1", 0, ["image"], ["Liver"])
    command = (
        "evaluate",
        threshold_bundle(tmp_path / "model", dimensions=3),
        tmp_path / "data",
        "--out",
        tmp_path / "out",
    )
    assert "only Liver" in adaptive_unet(*command, status=2).err
