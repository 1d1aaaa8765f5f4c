"""`dicom-node segment` and `dicom_node.load_model` on a researcher's files."""

import csv
import json
import tracemalloc
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pytest
from PIL import Image
from pydicom import dcmread
from typer.testing import CliRunner

import dicom_node
from dicom_node.commands.main import app
from dicom_node.job import LoadedModel
from dicom_node.local.cases import cases_of
from dicom_node.local.plain import segment_case
from dicom_node.planning.outcome import JobError
from kit.bundles import study_manifest, tiny_manifest
from kit.imaging import TUMOUR, seg_masks
from kit.phantoms import depth_in_blobs, phantom, photograph, save, slices, spotted
from segmentation.bundle import find_bundle
from segmentation.model import Model

SHAPE = (26, 40, 44)
AFFINE = np.array([[0, 0, -1.8, 39], [3, 0, 0, -37], [0, -2, 0, 39], [0, 0, 0, 1]])
POINTS = nibabel.affines.apply_affine(AFFINE, np.moveaxis(np.indices(SHAPE), 0, -1)) * (-1, -1, 1)


@pytest.fixture
def data(tmp_path):
    (folder := tmp_path / "data").mkdir()
    return folder


def picture(path, pixels=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(spotted()[0] if pixels is None else pixels).save(path)
    return path


def volume(path, voxels=None, affine=AFFINE):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.Nifti1Image(phantom(POINTS) if voxels is None else voxels, affine).to_filename(path)
    return path


def segment(bundle, *arguments, out):
    """The command's outcome, with its `lines` and the `rows` of its table."""
    arguments += ("--out", out, "--json", *(("--model", bundle.path) if bundle else ()))
    ran = CliRunner().invoke(app, ["segment", *map(str, arguments)], catch_exceptions=False)
    ran.lines = list(map(json.loads, ran.stdout.splitlines()))
    tables = sorted(out.glob("measurements*.csv"))
    ran.rows = list(csv.DictReader(tables[0].read_text("utf-8-sig").splitlines())) if tables else []
    return ran


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def test_a_cohort_of_pictures_and_dicom_gets_masks_and_one_table(bench, data, tmp_path):
    pixels = spotted()[0]
    for name in ("a/eye.png", "a/eye.JPG", "b/eye.png"):
        picture(data / name, pixels if name[0] == "a" else pixels[::-1])
    save([photograph(ImageLaterality="L")], data / "dicom")
    for name in ("broken.png", "broken.dcm", "broken.mgz", "notes.txt", "._eye.png"):
        (data / name).write_text("no image")
    ran = segment(bench.bundle(2), data, out=tmp_path / "out")
    assert ran.exit_code == 1 and "notes.txt" in ran.stderr and "7/7" in ran.stderr
    rows = {str(Path(row["source"]).relative_to(data)): row for row in ran.rows}
    assert len(rows) == len(ran.rows) == len(ran.lines) == 7
    for name in ("broken.png", "broken.dcm", "broken.mgz"):
        assert rows[name]["state"] == "failed" and name in rows[name]["reason"]
    ((spot,),) = seg_masks(dcmread(rows["dicom/00000"]["mask"]))
    for name, truth in (("a/eye.png", spot), ("a/eye.JPG", spot), ("b/eye.png", spot[::-1])):
        mask = np.asarray(Image.open(rows[name]["mask"])) == 255
        assert dice(mask, truth) > 0.95
        assert float(rows[name]["area_percent"]) == pytest.approx(100 * mask.mean(), rel=1e-4)
    assert len({row["mask"] for row in ran.rows} - {""}) == 4
    assert (rows["dicom/00000"]["side"], rows["a/eye.png"]["side"]) == ("left", "")
    assert rows["dicom/00000"]["area_percent"] == rows["a/eye.png"]["area_percent"]


def test_a_volumes_mask_has_its_affine_and_its_measurements_are_the_patients(bench, data):
    ran = segment(bench.declaring(TUMOUR), volume(data / "head.nii"), out=data)
    mask, (row,) = nibabel.load(data / "head_mask.nii.gz"), ran.rows
    assert np.allclose(mask.affine, AFFINE)
    assert dice(mask.get_fdata() == 1, depth_in_blobs(POINTS) > 0) > 0.95
    assert (row["case"], row["lesions"], row["side"]) == ("head", "2", "left")
    assert float(row["volume_ml"]) == pytest.approx(11.35, rel=0.06)
    assert float(row["long_axis_mm"]) == pytest.approx(26, abs=2)


def test_a_cases_sequences_are_segmented_together_without_its_labels(bench, data):
    for name in ("p1/p1_flair", "p1/p1_t1ce", "p1/p1_t1c", "p2/T2", "p2/T1"):
        volume(data / f"{name}.nii.gz")
    for name in ("p1/p1_seg", "p1/p1_brain", "p2/seg"):
        volume(data / f"{name}.nii.gz", (phantom(POINTS) > 500).astype(np.uint8))
    (data / "p2/FLAIR.nii.gz").write_text("cut short")
    ran = segment(bench.study_bundle(), data, out=data / "out")
    whole, broken = ran.lines
    assert (whole["state"], list(whole["inputs"])) == ("segmented", ["t1ce", "flair"])
    assert Path(whole["source"]).name == "p1_t1c.nii.gz" and len(whole["measurements"]) == 3
    assert ran.rows[0]["inputs"] == "t1ce=p1_t1c.nii.gz, flair=p1_flair.nii.gz"
    assert "p1_t1ce.nii.gz: not used" in ran.rows[0]["notes"]
    assert (broken["state"], broken["outputs"]) == ("held", [])
    assert ran.rows[-1]["holds"] == "incomplete" and "FLAIR.nii.gz" in ran.rows[-1]["reason"]
    assert "p1_seg.nii.gz" in ran.stderr


@pytest.mark.parametrize(("name", "used_as"), [("p1_t1", "t1"), ("p1_t1_post", "t1ce")])
def test_a_cases_only_t1_has_contrast_only_if_its_name_says_so(data, name, used_as):
    result = dicom_node.load_model("brain-tumour").segment(volume(data / f"{name}.nii.gz"))
    assert list(result.inputs) == [used_as]


def test_an_unclear_volume_is_held_and_a_time_series_is_refused(bench, data):
    volume(data / "bare.nii", affine=None)
    volume(data / "fmri.nii", np.stack([phantom(POINTS)] * 3, axis=-1))
    bare, fmri = segment(bench.study_bundle(), data, "--release", out=data / "out").lines
    assert (bare["state"], bare["holds"], len(bare["outputs"])) == ("held", ["geometry"], 3)
    assert fmri["state"] == "failed" and "holds 3 volumes" in fmri["reason"]


def grouping(manifest, *stems, **options):
    """For each case, what each of its files may be."""
    cases = cases_of([Path(f"{stem}.nii") for stem in stems], manifest, **options)
    return [" + ".join("/".join(own) or "any" for own in case.files.values()) for case in cases]


@pytest.mark.parametrize(
    ("stems", "cases"),
    [
        ("a_t1 a_t1ce b_flair x/a_flair", ["t1 + t1ce", "flair", "flair"]),
        ("pat1_t2 pat1_flair pat2_t2", ["t2 + flair", "t2/flair"]),
        ("T1ce_0000 T1ce_0001 FLAIR_0001", ["t1ce", "t1ce + flair"]),
        ("p1_t1ce_2019 p1_flair_2019 p1_flair_2020", ["t1ce + flair", "flair"]),
        ("smith_0000 smith_0001 case_0001 case_0002 scan", ["any + any", "any", "any", "any"]),
        ("T1_SE_+C T1_MPRAGE_post t1_mprage_tra_km", ["t1ce"] * 3),
        ("T1_MPRAGE_pre p1_post_T1 CE_T1", ["t1", "t1ce/t1", "t1ce/t1"]),
        ("t2_tirm_tra_dark-fluid T2_star", ["flair", "T2*"]),
    ],
)
def test_names_say_which_files_are_one_case_and_what_each_may_be(stems, cases):
    assert grouping(study_manifest(), *stems.split()) == cases


def test_the_model_or_the_user_decides_whether_files_are_joined():
    assert grouping(study_manifest(), "ax_flair", "scan", as_one=True) == ["flair + any"]
    assert grouping(tiny_manifest(dimensions=3), "a_t1ce", "a_flair") == ["t1ce", "flair"]
    stacked = tiny_manifest(dimensions=3, channels=2, channel_names=("T2", "ADC"))
    assert grouping(stacked, "a_0000", "a_0001", "b_ADC", "b_t2w") == ["t2 + adc", "adc + t2/flair"]


def test_numbered_files_of_which_one_goes_unused_are_held(bench, data, monkeypatch):
    whole = Model.segment
    monkeypatch.setattr(
        Model, "segment", lambda self, given: replace(whole(self, given[:1]), left_out={1: "twice"})
    )
    for name in ("case_0000.nii", "case_0001.nii"):
        volume(data / name)
    (row,) = segment(bench.study_bundle(), data, out=data / "out").rows
    assert row["holds"] == "grouping" and "case_0001.nii: not used" in row["notes"]


def test_a_model_of_several_channels_gets_them_in_its_own_order(bench, data):
    manifest = tiny_manifest(dimensions=3, channels=2, channel_names=("T2", "ADC"))
    Model(manifest).save(data / "model")
    volume(data / "a_adc.nii"), volume(data / "a_t2.nii", 0 * phantom(POINTS))
    volume(data / "b_adc.nii"), volume(data / "b_t2.nii", affine=AFFINE * [1, 1, 1.1, 1])
    given, (case, other) = [], cases_of(sorted(data.glob("*.nii")), manifest)
    model = LoadedModel(find_bundle(data / "model"))
    model.predict = lambda images, predict=model.predict: predict(given.extend(images) or images)
    segment_case(case, model, name=Path("a"))
    assert [channel.any() for channel in given[0].image.voxels] == [False, True]
    with pytest.raises(JobError, match="one grid"):
        segment_case(other, model, name=Path("b"))


def test_two_patients_in_one_folder_are_two_cases_and_a_repeated_uid_is_named(bench, data):
    first = slices()
    *_, other = save([*first, *slices(PatientID="OTHER", StudyInstanceUID="1.2.3")], data)
    (data / "copy").write_bytes(other.read_bytes())
    save([photograph(SOPInstanceUID="1.2.4", PatientID=name) for name in "AB"], data / "eyes")
    ran = segment(bench.bundle(), data, out=data / "out")
    assert [row["case"] for row in ran.rows if row["mask"]] == ["'00000", "'00025"]
    assert (ran.rows[0]["case"], ran.rows[0]["state"]) == ("eyes/00000", "failed")
    assert other.name in ran.stderr


def test_a_second_run_into_the_same_folder_changes_nothing(bench, data):
    picture(data / "eye.png")
    save([photograph()], data)
    first, before = segment(bench.bundle(2), data, out=data), contents(data)
    assert segment(bench.bundle(2), data, out=data).lines == first.lines
    assert contents(data) == before


def test_nothing_of_the_users_is_overwritten(bench, data, tmp_path):
    picture(data / "eye.png")
    picture(data / "eye_mask.png", np.eye(96, 120, dtype=np.uint8))
    (data / "measurements.csv").write_text("patient,age\n1,70\n")
    before = contents(data)
    ran = segment(bench.bundle(2), data, out=data)
    assert before.items() <= contents(data).items()
    assert Path(ran.rows[0]["mask"]).name == "eye_mask-2.png" and "measurements-2.csv" in ran.stderr


def test_runs_on_single_files_add_up_to_one_table(bench, data, tmp_path):
    first, second = picture(data / "a/eye.png"), picture(data / "b/eye.png", spotted()[0][::-1])
    for path in (first, second, first):
        ran = segment(bench.bundle(2), path, out=tmp_path / "out")
    assert [Path(row["source"]) for row in ran.rows] == [second, first]
    assert ran.rows[0]["mask"] != ran.rows[1]["mask"]


def test_a_name_stays_text_in_a_spreadsheet(bench, data):
    for name in ("007", "=1+1", "@x", 'a,"b\n;=c'):
        picture(data / f"{name}.png")
    (data / "-bad.png").touch()
    rows = segment(bench.bundle(2), data, out=data / "out").rows
    assert [row["case"] for row in rows] == ["'-bad", "'007", "'=1+1", "'@x", "a,\"b ;'=c"]
    assert (data / "out/measurements.csv").read_bytes().count("\ufeff".encode()) == 1  # for Excel
    assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row.values())


def test_a_plain_file_needs_a_model_of_its_kind(bench, data):
    path = picture(data / "eye.png")
    assert "needs --model" in segment(None, path, out=data / "out").lines[0]["reason"]
    ran = segment(bench.bundle(3), data, out=data / "out")
    assert ran.exit_code == 1 and "the model takes volumes" in ran.stderr


def test_memory_does_not_grow_with_the_cohort(bench, data):
    def peak(count):
        for number in range(count):
            picture(data / f"{count}/{number}.bmp", spotted(400, 500)[0])
        tracemalloc.start()
        assert segment(bench.bundle(2), data / str(count), out=data / "out").exit_code == 0
        highest = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return highest

    peak(1)
    assert peak(8) - peak(2) < 400 * 500  # less than one mask, for six more images


def test_python_segments_a_file_or_a_dicom_folder_and_saves_what_the_command_does(bench, data):
    model = dicom_node.load_model(bench.bundle().path)
    save(slices(), data / "dicom")
    for path in (data / "dicom", volume(data / "head.nii")):
        result = model.segment(str(path))
        assert result.measurements["Bright 1"].value == pytest.approx(11.35, rel=0.06)
        (line,) = segment(bench.bundle(), path, out=data / "out").lines
        saved = result.save(data / "saved")
        assert [p.read_bytes() for p in saved] == [Path(p).read_bytes() for p in line["outputs"]]
        read = seg_masks(dcmread(saved[0]))[0] if path.is_dir() else nibabel.load(*saved).dataobj
        assert np.array_equal(
            result.masks["Bright 1"], read if path.is_dir() else np.transpose(read)
        )


def test_python_says_why_it_has_no_one_result(bench, data):
    model = dicom_node.load_model(bench.bundle(2).path)
    with pytest.raises(FileNotFoundError):
        model.segment(data / "absent.png")
    with pytest.raises(ValueError, match="no image"):
        model.segment(data)
    with pytest.raises(ValueError, match="2 cases"):
        model.segment(picture(data / "a.png"), picture(data / "b.png"))
    (data / "a.png").write_text("no image")
    with pytest.raises(ValueError, match=r"a\.png can't be read"):
        model.segment(data / "a.png")
    (data / "c.xyz").touch()
    with pytest.warns(UserWarning, match=r"c\.xyz"):
        assert [each.state for each in model.segment_each(data)] == ["failed", "segmented"]
