"""docs/corrections.md, from a corrected SEG in Orthanc to a rollback."""

import json
import signal
import subprocess
import sys

import pytest
from pydicom import dcmread

from kit.edits import dice, edited, halved
from kit.imaging import seg_masks
from kit.nodes import Node, route
from kit.peers import Orthanc, free_port
from kit.studies import images_in, series_uids, study_of

ADAPTIVE_UNET = [sys.executable, "-c", "from training.cli import main; main()"]
WAITS = {"study_quiet_seconds": 1, "retention_days": 0}


def test_a_site_learns_from_corrections_and_rolls_its_model_out_and_back(tmp_path):
    def answered(patient):
        """A new study, and the SEG that Orthanc has of it once a reviewer has released that."""
        study = study_of("t1ce", "flair", PatientID=patient)
        orthanc.route(images_in(*study.values()))
        (job,) = node.until(lambda: node.ledger.jobs.where("state = 'held'"))
        node.ledger.actions.release(job.id, "rita")
        node.until(lambda: node.ledger.jobs.get(job.id).state == "delivered")
        (seg,) = (each for each in orthanc.datasets("SEG") if each.PatientID == patient)
        return job.id, study, seg

    def reload(model, **more):
        def reloads():
            return node.ledger.audit.latest(9, text="reload")

        before = reloads()
        node.configure(routes=[route(model, "MR", review=True, **more)])
        node.process.send_signal(signal.SIGHUP)
        node.until(lambda: reloads() != before)
        return reloads()[0].detail

    def export(folder):
        node.until(lambda: not list(node.data_dir.glob("spool/*/*")))  # retention has run
        done = node.cli("corrections", "export", "--out", tmp_path / folder, "--released")
        assert done.returncode == 0, done.stderr
        return tmp_path / folder

    def version_of(seg):
        return seg.ContributingEquipmentSequence[-1].SoftwareVersions

    port, routes = free_port(), [route("study", "MR", review=True)]
    with (
        Orthanc(tmp_path / "orthanc", node_port=port) as orthanc,
        Node(tmp_path, port=port, pacs_port=orthanc.port, routes=routes, node=WAITS) as node,
    ):
        (corrected, study, seg), (released, _, untouched) = answered("P1"), answered("P2")
        node.until(lambda: not list(node.data_dir.glob("spool/*/*")))
        correction = edited(seg, theirs := halved(ours := seg_masks(seg)))
        orthanc.route([untouched, correction])
        (found,) = node.until(lambda: node.ledger.agreements.of(corrected))
        assert [each.dice for each in found.segments] == pytest.approx([*map(dice, ours, theirs)])
        node.until(lambda: not node.ledger.corrections.next_due())
        assert json.loads(node.cli("corrections", "--json").stdout)["job_id"] == corrected

        data = export("data")
        case, other = data / f"case-{corrected}", data / f"case-{released}"
        assert dcmread(case / "seg-1.dcm").PixelData == correction.PixelData
        assert json.loads((case / "case.json").read_text())["inputs"] == series_uids(study)
        for name, series in study.items():
            fetched = {dcmread(path).SOPInstanceUID for path in (case / "images" / name).iterdir()}
            assert fetched == {image.SOPInstanceUID for image in series}
        approved = json.loads((other / "case.json").read_text())["approved"]
        assert (
            approved == [dcmread(other / "seg-1.dcm").SOPInstanceUID] == [untouched.SOPInstanceUID]
        )

        options = "--start-from", "study", "--steps", "2", "--out", "models/ours"
        command = [*ADAPTIVE_UNET, "train", "data", *options]
        trained = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert trained.returncode == 0 and "too few to tell" in trained.stdout, trained.stderr
        *_, own = map(json.loads, node.cli("models", "--json").stdout.splitlines())
        tuned = own["version"]
        assert tuned != "1" and own["parent"] == "threshold 1"

        assert f"the shadow models/ours (threshold {tuned})" in reload(
            "study", shadow="models/ours"
        )
        job, _, seg = answered("P3")
        (beside,) = node.until(lambda: node.ledger.agreements.of(job))
        assert (version_of(seg), beside.model.version, len(beside.segments)) == ("1", tuned, 3)

        assert f"threshold {tuned}, in place of threshold 1" in reload("models/ours")
        assert version_of(answered("P4")[2]) == tuned
        jobs, segs = node.listed_jobs(), orthanc.find("SEG")
        assert len(list(export("again").iterdir())) == 4  # and the new model answers none of them

        assert f"threshold 1, in place of threshold {tuned}" in reload("study")
        assert version_of(answered("P5")[2]) == "1"
        assert node.listed_jobs()[:-1] == jobs and len(orthanc.find("SEG")) == len(segs) + 1 == 6
        assert [job["model_version"] for job in jobs if job["model"]] == ["1", "1", "1", tuned]
