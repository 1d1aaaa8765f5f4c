"""What dicom-node 0.1.0 answered is not answered again, by a model that now reads studies."""

import sqlite3
from contextlib import closing

import pytest
from pydicom import dcmread, uid

from kit import simulation
from kit.bundles import study_bundle
from kit.phantoms import changed

SHIPPED = "brain-tumour"


@pytest.fixture
def node(old, monkeypatch):
    """Its series were segmented one at a time, by a shipped model that the upgrade replaces."""
    with closing(sqlite3.connect(old / "ledger.sqlite")) as ledger, ledger:
        ledger.execute("UPDATE jobs SET model = ? WHERE model = 'solid'", (SHIPPED,))
    monkeypatch.setitem(simulation.MAKERS, SHIPPED, study_bundle)
    node = simulation.Simulation(old.parent, node={"retention_days": 100_000})
    node.route_mr(SHIPPED)
    return node


def sent(node, name):
    images = map(dcmread, (node.folder / "sent" / name).iterdir())
    return sorted(images, key=lambda image: image.InstanceNumber)


def jobs(node, name):
    return [job for job in node.jobs() if job.accession == name and job.state != "superseded"]


def segs(node, name):
    return [seg for seg in node.segs() if seg.AccessionNumber == name]


@pytest.mark.parametrize("name", ["released", "eyes"])
def test_images_that_come_again_in_another_syntax_give_no_second_result(node, name):
    node.run()
    before, images = segs(node, name), sent(node, name)
    for image in images:
        image.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    node.send(images)
    node.run()
    first, *_, second = jobs(node, name)
    assert segs(node, name) == before and (first.state, second.state) == ("delivered", "held")
    assert "another UID" in second.reason and second.supersedes and first.superseded_by


def test_a_late_slice_supersedes_a_result_that_was_released(node):
    node.run()
    node.act("release", jobs(node, "incomplete")[0].id)
    node.run()
    late = changed(sent(node, "incomplete")[-1], SOPInstanceUID="1.2.3", InstanceNumber=14)
    late.ImagePositionPatient[2] += 6
    node.send([late])
    node.run()
    first, second = jobs(node, "incomplete")
    assert (first.superseded_by, second.supersedes) == (second.id, first.id)
    node.act("release", second.id)
    node.run()
    old_seg, new_seg = segs(node, "incomplete")
    assert old_seg.SOPInstanceUID in new_seg.ImageComments


@pytest.mark.parametrize("name", ["late", "eyes", "released", "expired", "discarded, gone"])
def test_a_lost_ledger_learns_what_was_delivered_or_discarded(node, name):
    node.run()
    before = segs(node, name)
    node.restore()
    node.send(sent(node, name))
    node.run()
    assert {job.state for job in jobs(node, name)} == {"held"} and segs(node, name) == before


def test_a_correction_of_an_image_from_before_the_upgrade_holds_the_rest_of_its_study(node):
    node.run()
    first, second = sent(node, "eyes")
    node.send([changed(first, PatientID="RIGHT")])
    node.send([changed(second, SOPInstanceUID="1.2.3", SeriesInstanceUID="1.2")])
    node.run()
    assert [seg.PatientID for seg in segs(node, "eyes")] == ["RIGHT"]
    assert "corrected" in node.jobs()[-1].reason
