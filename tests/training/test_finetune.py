"""`train --start-from`, with no recipe."""

import json
import tomllib

import numpy as np
import pytest

from kit.bundles import study_bundle, study_manifest, threshold_bundle
from segmentation.bundle import find_bundle, shipped_bundles
from segmentation.manifest import Accepts, Code
from segmentation.model import Model
from segmentation.plans import Architecture, DoubtLimits, Fusion, Prior, StudyLimits
from tests.training import exports, layouts
from training.compare import verdict
from training.data.cases import Case, Labelled
from training.data.dataset import Dataset, held_out, selected
from training.data.layouts import open_dataset
from training.data.numbering import labelled_as
from training.errors import TrainingError

ALL = ["Bright 1", "Bright 2", "Bright 3"]
LIMITS = DoubtLimits(least_light=0.1, least_certainty=0.6, usual_certainty=0.7, greatest_distance=3)
OWN = {"version", "parent", "training_data", "scores"}


def write_export(folder, labels=ALL):
    for seed, inputs in enumerate([["t1ce", "flair"], ["flair"], ["t1ce"]]):
        shown = labels if "t1ce" in inputs else labels[:1]
        exports.write_corrected(folder / f"case-{seed}", seed, inputs, shown, named=False)
    return folder


@pytest.mark.parametrize("fusion", ["adabn", "channels"])
def test_three_corrections_give_a_new_version_with_all_its_parent_s_safeguards(
    fusion, adaptive_unet, tmp_path
):
    site = Code(value="12738006", scheme="SCT", meaning="Brain")
    more = {"site": site, "measurements": ("side",), "values": (1, 4)}
    manifest = study_manifest(
        accepts=Accepts(modalities=("MR",), body_parts=("HEAD",)),
        familiar=LIMITS,
        study=StudyLimits(least_coverage=0.3),
        architecture=Architecture(
            widths=(2, 2),
            statistics="stored",
            prior=Prior(kind="contrast", widths=(2, 2)),
            fusion=Fusion(width=2, kind=fusion),
        ),
    )
    segments = tuple(segment.model_copy(update=more) for segment in manifest.segments)
    Model(manifest.model_copy(update={"segments": segments})).save(tmp_path / "parent")
    parent, out = find_bundle(tmp_path / "parent"), tmp_path / "tuned"

    command = "train", write_export(tmp_path / "export"), "--start-from", parent.path
    printed = adaptive_unet(*command, "--steps", 2, "--out", out).out

    if fusion == "channels":
        (tmp_path / "back.toml").write_text('architecture.fusion.kind = "adabn"')
        back = *command, "--recipe", tmp_path / "back.toml", "--out", tmp_path / "back"
        assert "back to" in adaptive_unet(*back, status=2).err
    tuned = find_bundle(out)
    assert tuned.manifest.model_dump(exclude=OWN) == parent.manifest.model_dump(exclude=OWN)
    assert tuned.manifest.version.startswith("1+tuned.") and tuned.digest != parent.digest
    card = (out / "README.md").read_text()
    assert "Fine-tuned from: threshold 1\n" in card
    for text in (printed, card):
        assert "| Parent |" in text and "1 held-out patient is too few to tell" in text


def test_a_fine_tune_learns_what_the_corrections_teach(adaptive_unet, tmp_path):
    parent = threshold_bundle(tmp_path / "parent", dimensions=3)
    for seed in range(7):
        case = tmp_path / f"export/case-{seed}"
        series, labels = exports.write_study(case, seed, ["image"])
        layouts.write_seg(case / "seg", series["image"], {ALL[0]: labels > 1})
    (parent / "recipe.toml").write_text("training = { patch = [16, 16, 16], batch = 2 }")
    options = "--validation", 0.75, "--steps", 40, "--learning-rate", 0.02
    command = "train", tmp_path / "export", "--start-from", parent, *options
    printed = adaptive_unet(*command, "--out", tmp_path / "tuned").out
    assert "is better than its parent on 5 held-out patients" in printed
    first = find_bundle(tmp_path / "tuned").manifest.version
    assert "Resuming" in adaptive_unet(*command, "--out", tmp_path / "tuned", "--resume").err
    assert find_bundle(tmp_path / "tuned").manifest.version == first


def test_other_corrections_of_the_same_cases_give_another_version(adaptive_unet, tmp_path):
    parent = threshold_bundle(tmp_path / "parent", dimensions=3)
    for seed in (0, 1):
        exports.write_corrected(tmp_path / f"{seed}/export/case-1", seed, ["image"], ALL[:1])
        options = "--start-from", parent, "--steps", 1, "--out", tmp_path / f"{seed}/tuned"
        adaptive_unet("train", tmp_path / f"{seed}/export", *options)
    assert len({find_bundle(tmp_path / f"{n}/tuned").manifest.version for n in (0, 1)}) == 2


def test_a_patient_who_is_in_two_exports_is_one_patient(tmp_path):
    for month in ("january", "february"):
        exports.write_corrected(tmp_path / month / "case-1", 0, ["image"], ALL[:1])
    dataset, _ = selected(list(map(open_dataset, tmp_path.iterdir())), {}, False)
    assert [case.patient for case in dataset.cases] == ["P0", "P0"]


BRAIN = {"Whole tumour": (1, 2, 4), "Tumour core": (1, 4), "Enhancing tumour": (4,)}
LIVER = {"Liver": (1, 2), "Tumour": (2,)}


@pytest.mark.parametrize(
    ("model", "named", "present", "expected"),
    [
        (
            BRAIN,
            {"edema": [1], "solid": [2], "enhancing tumor": [3]},
            [],
            {"Enhancing tumour": (3,)},
        ),
        (LIVER, {"liver": [1], "cancer": [2]}, [], LIVER),
        (LIVER, {"kidney": [1], "cyst": [2]}, [], None),
        (BRAIN, {}, [1], None),
        (BRAIN, {}, [1, 2, 3], None),
        (BRAIN, {}, [1, 2], BRAIN),
        ({"Spleen": (1,)}, {}, [255], {"Spleen": ()}),
    ],
)
def test_a_model_s_label_values_are_used_only_where_a_set_is_numbered_alike(
    model, named, present, expected
):
    manifest = study_manifest()
    segments = [
        manifest.segments[0].model_copy(update={"label": label, "values": values})
        for label, values in model.items()
    ]
    case = Case("c", "c", lambda: Labelled((), np.array([[0, *present]])))
    described = [{"label": label, "values": values} for label, values in named.items()]
    dataset = Dataset("theirs", (case,), segments=described)
    if expected is None:
        with pytest.raises(TrainingError, match=r"sets\.theirs\.labels"):
            labelled_as(dataset, segments, manifest)
    else:
        values = labelled_as(dataset, segments, manifest).cases[0].values
        assert {label: tuple(values[label]) for label in model if label in values} == expected


@pytest.mark.parametrize("bundle", shipped_bundles(), ids=lambda bundle: bundle.manifest.name)
def test_a_shipped_model_brings_its_augmentation_and_gets_a_gentle_schedule(
    bundle, adaptive_unet, tmp_path, monkeypatch
):
    labels = [segment.label for segment in bundle.manifest.segments]
    data = tmp_path / "data"
    write_export(data, labels) if bundle.manifest.dimensions == 3 else layouts.pictures(data)
    monkeypatch.chdir(tmp_path)
    command = "train", data, "--start-from", bundle.manifest.name, "--out", "tuned", "--dry-run"
    recipe = tomllib.loads(adaptive_unet(*command).out)

    own = tomllib.loads((bundle.path / "recipe.toml").read_text())
    assert own["augmentation"].items() <= recipe["augmentation"].items()
    stored = json.loads(bundle.manifest.model_dump_json(exclude_none=True))
    for key in ("name", "accepts", "segments"):
        assert recipe[key] == stored[key]
    schedule = recipe["training"]
    assert schedule["steps"] <= 500 and schedule["learning_rate"] < 1e-3 and schedule["validation"]


def test_recipes_override_the_parent_and_each_other(adaptive_unet, tmp_path):
    (tmp_path / "a.toml").write_text(
        'version = "7"\narchitecture.fusion.kind = "channels"\ntraining.learning_rate = 0.1\n'
        'segments = [{ label = "Bright 1" }, { label = "Bright 2" }, { label = "Rim" }]'
    )
    (tmp_path / "b.toml").write_text('version = "8"')
    data, parent = write_export(tmp_path / "data"), study_bundle(tmp_path / "parent")
    command = "train", data, "--start-from", parent, "--out", tmp_path / "tuned", "--dry-run"
    recipes = "--recipe", tmp_path / "a.toml", "--recipe", tmp_path / "b.toml"
    recipe = tomllib.loads(adaptive_unet(*command, *recipes).out)
    assert (recipe["version"], recipe["training"]["learning_rate"]) == ("8", 0.1)
    assert [segment["needs_contrast"] for segment in recipe["segments"]] == [False, True, False]
    (tmp_path / "b.toml").write_text("architecture.widths = [4, 4]")
    assert "differ in architecture" in adaptive_unet(*command, *recipes, status=2).err


@pytest.mark.parametrize("seed", range(4))
def test_neither_approved_results_nor_the_parent_s_own_cases_are_held_out(seed):
    cases = [Case(name, name, None, is_approved=name < "d") for name in "abcdefg"]
    assert held_out(cases, 0.2, seed, seen=list("def")) == [False] * 6 + [True]
    assert not any(held_out(cases[:3], 0.2, seed))


@pytest.mark.parametrize(
    ("gains", "words"),
    [
        ([30, 31, 32, 33], "4 held-out patients are too few to tell"),
        ([9, -8, 5, -3, 2, 1], "too few to tell the two apart"),
        ([0] * 5, "too few to tell the two apart"),
        ([3, 4, 2, 5, 3], "is better"),
        ([-3, -4, -2, -5, -3], "is worse"),
    ],
)
def test_the_verdict_needs_enough_patients_and_a_clear_difference(gains, words):
    assert words in verdict(gains)
