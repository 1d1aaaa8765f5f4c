import json

from pydicom import uid
from typer.testing import CliRunner

from dicom_node.commands.main import app
from kit.phantoms import photograph, save, slices

CONFIG = """
[node]
ae_title = "ADAPTSEG"

[peers.pacs]
ae_title = "PACS"
host = "127.0.0.1"
port = 4242

[[routes]]
model = "{model}"
calling_ae = "SCANNER"
send_to = ["pacs"]
"""


def inspect(*arguments):
    return CliRunner().invoke(app, ["inspect", *map(str, arguments)], catch_exceptions=False)


def records(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_each_stack_in_a_tree_is_a_line_with_its_route_or_its_reason(tmp_path):
    eye, scout = photograph(), slices(SeriesDescription="Scout")
    save([eye], tmp_path / "a" / "deep")
    save(scout, tmp_path / "b")
    (tmp_path / "notes.txt").write_text("not DICOM")
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    index = photograph(SOPClassUID=None, SOPInstanceUID=None, PixelData=None)
    index.file_meta.MediaStorageSOPClassUID = uid.MediaStorageDirectoryStorage
    index.file_meta.MediaStorageSOPInstanceUID = "1.2.3"
    index.save_as(tmp_path / "DICOMDIR", enforce_file_format=True)

    result = inspect(tmp_path, "--json")
    assert result.exit_code == 0 and "notes.txt" in result.stderr
    assert [(r["series_uid"], r["frames"], r["model"], r["reason"]) for r in records(result)] == [
        (eye.SeriesInstanceUID, 1, "retinal-vessels", "taken by route 1 (retinal-vessels)"),
        (scout[0].SeriesInstanceUID, 25, None, "no route takes it: a localizer"),
    ]


def test_a_configurations_routes_can_be_tried_as_a_sender(bench, tmp_path):
    (config := tmp_path / "site.toml").write_text(CONFIG.format(model=bench.bundle().path.name))
    save(slices(), tmp_path / "in")
    assert "should be SCANNER" in inspect(tmp_path / "in", "--config", config).stdout
    as_sender = inspect(tmp_path / "in", "--config", config, "--calling-ae", "scanner")
    assert "taken by route 1" in as_sender.stdout


def test_the_stacks_of_one_series_are_told_apart(tmp_path):
    save([s for echo in (11, 92) for s in slices(SeriesInstanceUID="1.2", EchoTime=echo)], tmp_path)
    summaries = [record["summary"] for record in records(inspect(tmp_path, "--json"))]
    assert summaries == ["axial, TE 11 ms", "axial, TE 92 ms"]


def test_a_senders_text_cannot_steer_the_terminal(tmp_path):
    save([photograph(SeriesDescription="left\x07\x08 eye")], tmp_path)
    assert "OP left   eye, 1 frame of 120×96" in inspect(tmp_path).stdout


def test_what_should_be_dicom_and_cannot_be_read_is_named(tmp_path):
    (tmp_path / "empty.dcm").touch()
    (tmp_path / "link").symlink_to(tmp_path / "gone")
    result = inspect(tmp_path)
    assert result.exit_code == 1 and "empty.dcm" in result.stdout and "link" in result.stdout


def test_exit_statuses(tmp_path):
    assert inspect(tmp_path / "absent").exit_code == 2
    empty = inspect(tmp_path)
    assert (empty.exit_code, "no DICOM file" in empty.stderr) == (1, True)
    (tmp_path / "text").write_text("hello")
    named = inspect(tmp_path / "text", "--json")
    assert (named.exit_code, "not a DICOM file" in records(named)[0]["reason"]) == (1, True)
