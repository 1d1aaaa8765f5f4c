import os

import numpy as np
import pytest
from pydicom import dcmread, uid
from pynetdicom import AE
from pynetdicom.dsutils import encode

from dicom_node.demo.pacs import send
from dicom_node.ledger import Ledger
from dicom_node.ledger.batches import Wait
from dicom_node.receiver.intake import Intake
from dicom_node.sender.associate import keep_answers
from kit.imaging import scanner_files
from kit.peers import LOOPBACK, eventually
from kit.phantoms import photograph, slices
from kit.wire import Wire


@pytest.mark.parametrize("folder", ["syntaxes-ct", "syntaxes-mr-mosaic", "colour-patterns"])
def test_each_transfer_syntax_is_stored_as_it_came(scp, folder):
    for path in scanner_files(folder):
        before, sent = set(scp.stored()), dcmread(path)
        assert send([sent], scp.port) == [0], path.name
        (new,) = set(scp.stored()) - before
        assert dcmread(new).file_meta.TransferSyntaxUID == sent.file_meta.TransferSyntaxUID
        assert dcmread(new).PixelData == sent.PixelData


def test_any_storage_class_is_taken_but_no_other_service(scp):
    ae = AE("PACS")
    stored = [uid.CTImageStorage, uid.BasicTextSRStorage, "1.3.12.2.1107.5.9.1"]
    for sop_class in (*stored, "1.2.840.10008.1.20.1", "1.2.840.10008.5.1.4.1.2.2.1"):
        ae.add_requested_context(sop_class)
    ae.add_requested_context(uid.VideoEndoscopicImageStorage, uid.MPEG2MPML)
    association = keep_answers(ae.associate(LOOPBACK, scp.port, ae_title="ADAPTSEG"))
    assert [context.abstract_syntax for context in association.accepted_contexts] == stored
    association.release()


def test_the_file_and_its_folder_are_synced_before_the_ledger_hears_of_it(scp, monkeypatch):
    synced, fsync = [], os.fsync

    def spy(descriptor):
        synced.append((os.fstat(descriptor).st_ino, len(scp.stored())))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", spy)
    assert send([photograph()], scp.port) == [0]
    (file,) = scp.stored()
    assert synced == [(file.stat().st_ino, 0), (file.parent.stat().st_ino, 0)]


def test_a_senders_uid_never_becomes_a_path(scp, tmp_path):
    wire, hostile = Wire(scp.port), "../../../x"
    wire.associate()
    wire.begin_store(hostile)
    image = photograph(SOPInstanceUID=hostile, SeriesInstanceUID=hostile)
    wire.data(encode(image, False, True), last=True)
    assert wire.status() == 0
    assert [file.parent for file in scp.stored()] == [tmp_path / "spool" / "images"]


def test_a_low_disk_is_out_of_resources_and_the_retry_succeeds(scp):
    images = [photograph(np.zeros((900, 900, 3), np.uint8)), photograph()]
    scp.configure(limits={"free_disk_mb": 10**9})
    assert send(images, scp.port) == [0xA700, 0xA700]
    assert scp.files() == [] and "disk is free" in scp.refusal().reason
    scp.configure(limits={"free_disk_mb": 1})
    assert send(images, scp.port) == [0, 0]


def test_an_object_that_breaks_off_leaves_nothing(scp):
    wire = Wire(scp.port)
    wire.associate()
    wire.begin_store()
    wire.data(bytes(5000))
    eventually(scp.files)
    wire.socket.close()
    eventually(lambda: not scp.files(), 20)
    assert scp.stored() == []


def test_a_lost_ledger_learns_of_the_images_in_the_spool(scp, tmp_path):
    assert set(send([*slices(), photograph()], scp.port)) == {0}
    fresh = Ledger(tmp_path / "fresh")
    Intake(scp.spool, fresh).enter_unknown_images()
    assert fresh.arrivals.paths() == scp.ledger.arrivals.paths()
    batches = fresh.batches.unplanned()
    assert sorted(batch.wait for batch in batches) == [Wait.NOTHING, Wait.QUIET]
    assert {(a.calling_ae, a.called_ae) for a in fresh.arrivals.of(1)} == {("PACS", "ADAPTSEG")}


def test_a_series_counts_as_being_sent_until_its_association_ends_or_moves_on(scp):
    ae = AE("PACS")
    ae.add_requested_context(uid.MRImageStorage, uid.ImplicitVRLittleEndian)
    first, second = slices()[0], slices()[0]
    association = keep_answers(ae.associate(LOOPBACK, scp.port, ae_title="ADAPTSEG"))

    def sending():
        return scp.sessions.still_sending(stall_seconds=60)

    association.send_c_store(first)
    association.send_c_store(second)
    assert sending() == {first.SeriesInstanceUID, second.SeriesInstanceUID}
    scp.configure(node={"quiet_seconds": 0})
    association.send_c_store(second)
    assert sending() == {second.SeriesInstanceUID}
    association.release()
    eventually(lambda: not sending(), 20)


def test_a_series_counts_as_being_sent_while_an_associations_first_image_stalls(scp):
    wire, image = Wire(scp.port), slices()[0]
    wire.associate()
    wire.begin_store(image.SOPInstanceUID)
    wire.data(encode(image, False, True)[:-100])
    eventually(lambda: image.SeriesInstanceUID in scp.sessions.still_sending(stall_seconds=60), 20)
    wire.socket.close()


def test_slices_that_broke_off_or_were_refused_are_missed_until_they_come(scp):
    first, refused, broken = slices()[:3]
    send([first], scp.port)
    (batch,) = scp.ledger.batches.unplanned()
    wire = Wire(scp.port)
    wire.associate()
    wire.begin_store(broken.SOPInstanceUID)
    wire.data(encode(broken, False, True)[:-100])
    wire.socket.close()
    eventually(lambda: scp.ledger.arrivals.missed(batch) == (1, False), 20)
    scp.configure(limits={"free_disk_mb": 10**9})
    assert send([first, refused], scp.port) == [0xA700] * 2
    assert scp.ledger.arrivals.missed(batch) == (2, False)
    scp.configure(limits={"free_disk_mb": 1})
    send([refused, broken], scp.port)
    assert scp.ledger.arrivals.missed(batch) == (0, False)


@pytest.mark.parametrize(("ending", "interrupted"), [("abort", True), ("release", False)])
def test_an_association_that_ends_without_a_release_leaves_its_series_open(
    scp, ending, interrupted
):
    ae, (first, second, *_) = AE("PACS"), slices()
    ae.add_requested_context(uid.MRImageStorage, uid.ImplicitVRLittleEndian)
    association = keep_answers(ae.associate(LOOPBACK, scp.port, ae_title="ADAPTSEG"))
    association.send_c_store(first)
    getattr(association, ending)()
    assert scp.completions.acquire(timeout=20)
    (batch,) = scp.ledger.batches.unplanned()
    assert scp.ledger.arrivals.missed(batch) == (0, interrupted)
    send([second], scp.port)
    assert scp.ledger.arrivals.missed(batch) == (0, False)


@pytest.mark.parametrize(("images", "calls"), [(slices, 1), (lambda: [photograph()] * 2, 2)])
def test_the_planner_is_woken_once_for_a_series_and_for_each_whole_object(scp, images, calls):
    assert set(send(images(), scp.port)) == {0}
    assert all(scp.completions.acquire(timeout=20) for _ in range(calls))
    assert not scp.completions.acquire(timeout=0.2)
