import json
import subprocess
import sys
from pathlib import Path

import pytest
from pydicom import dcmread
from typer.testing import CliRunner

from dicom_node.commands.main import app
from kit.phantoms import changed, photograph, save, slices


@pytest.fixture
def segment(bench, tmp_path):
    """Runs the command on these images; returns its exit status and its lines."""

    def run(sources, *options, dimensions=3):
        save(sources, tmp_path / "in")
        arguments = [tmp_path / "in", "--out", tmp_path / "out", "--json", *options]
        arguments += ["--model", bench.bundle(dimensions).path]
        result = CliRunner().invoke(app, ["segment", *map(str, arguments)], catch_exceptions=False)
        lines = [json.loads(line) for line in result.stdout.splitlines()]
        written = {Path(path) for line in lines for path in line["outputs"]}
        assert set((tmp_path / "out").iterdir()) - written == {tmp_path / "out/measurements.csv"}
        return result.exit_code, lines

    return run


def test_a_series_is_segmented_and_measured(segment):
    series = slices()
    status, (line,) = segment(series)
    assert (status, line["state"], line["series_uid"]) == (
        0,
        "segmented",
        series[0].SeriesInstanceUID,
    )
    assert [dcmread(path).Modality for path in line["outputs"]] == ["SEG", "SR"]
    assert line["measurements"][0]["value"] == pytest.approx(11.35, rel=0.05)


def test_what_is_held_is_written_only_on_release(segment):
    status, (kept,) = segment(slices(ImagesInAcquisition=30))
    assert (status, kept["state"], kept["outputs"]) == (0, "held", [])
    status, (released,) = segment([], "--release")
    assert (status, released["state"], released["reason"]) == (0, "held", kept["reason"])
    assert dcmread(released["outputs"][0]).SeriesDescription.startswith("AI INCOMPLETE")


def test_model_with_release_segments_any_sound_stack_of_the_right_dimensions(segment):
    sources = [*slices(Modality="PT"), *slices(FrameOfReferenceUID=None), photograph()]
    assert [line["state"] for line in segment(sources)[1]] == ["skipped"] * 3
    status, lines = segment([], "--release")
    assert (status, [line["state"] for line in lines]) == (0, ["held", "skipped", "skipped"])
    assert dcmread(lines[0]["outputs"][0]).SeriesDescription.startswith("AI DOUBTFUL")


def test_a_mix_of_patients_cannot_be_released(segment):
    series = slices()
    changed(series[3], PatientID="OTHER")
    status, (line,) = segment(series, "--release")
    assert (status, line["state"], line["outputs"]) == (0, "held", [])


def test_a_broken_image_fails_alone(segment):
    status, (broken, sound) = segment([photograph(PixelData=b"\0\0"), photograph()], dimensions=2)
    assert (status, broken["state"], sound["state"]) == (1, "failed", "segmented")
    assert "can't be decoded" in broken["reason"]


def test_an_unknown_model_is_one_line_and_status_2(tmp_path):
    command = [Path(sys.executable).with_name("dicom-node"), "segment", ".", "--out", "out"]
    ran = subprocess.run(
        [*command, "--model", "spleen"], capture_output=True, text=True, cwd=tmp_path
    )
    assert (ran.returncode, ran.stdout, ran.stderr.count("\n")) == (2, "", 1)
    assert "unknown model 'spleen'" in ran.stderr
