"""When a series is complete, and what becomes of late, repeated, corrected and broken images."""

import signal
import time

from pydicom import uid
from pynetdicom import AE
from pynetdicom.dsutils import encode

from dicom_node.sender.associate import keep_answers
from kit.bundles import threshold_bundle
from kit.nodes import Node, route
from kit.peers import LOOPBACK
from kit.phantoms import as_jpeg, changed, enhanced, photograph, slices
from kit.wire import Wire


def segs(pacs):
    return [dataset for dataset in pacs.received if dataset.Modality == "SEG"]


def test_a_series_through_gaps_late_slices_and_corrections(tmp_path, pacs):
    with Node(tmp_path, pacs_port=pacs.port, node={"quiet_seconds": 3}) as node:
        series = slices()
        for image in series[:10] + series[11:-1]:  # one association for each
            node.send([image])
        (held,) = node.reaches("held")
        assert "missing" in held.reason and pacs.received == []

        node.send([series[10]])
        node.reaches("superseded", "delivered")
        node.send([series[-1]])
        node.reaches("superseded", "delivered", "delivered")
        first, second = segs(pacs)
        assert (first.NumberOfFrames, second.NumberOfFrames) == (24, 25)
        assert first.SOPInstanceUID in str(second)
        assert [each.Modality for each in pacs.received] == ["SEG", "SR"] * 2

        node.send([changed(image, PatientID="CORRECTED") for image in series[:5]])
        mixed = node.reaches("superseded", "delivered", "delivered", "held")[-1]
        assert "mixes patients" in mixed.reason
        assert "no result to release" in node.cli("jobs", "release", mixed.id).stderr
        node.send([changed(image, PatientID="CORRECTED") for image in series[5:]])
        node.until(lambda: len(segs(pacs)) == 3)
        assert (segs(pacs)[2].PatientID, segs(pacs)[2].NumberOfFrames) == ("CORRECTED", 25)
        assert "held" not in [job.state for job in node.jobs()]


def test_an_open_association_keeps_its_series_waiting(tmp_path, pacs):
    ae, series = AE("PACS"), slices()
    ae.add_requested_context(uid.MRImageStorage)
    with Node(tmp_path, pacs_port=pacs.port) as node:
        association = keep_answers(ae.associate(LOOPBACK, node.port, ae_title="ADAPTSEG"))
        for image in series[:20]:
            association.send_c_store(image)
        time.sleep(3)
        assert node.jobs() == []
        for image in series[20:]:
            association.send_c_store(image)
        association.release()
        assert node.reaches("delivered")[0].frames == 25


def test_whole_objects_start_at_once_and_a_broken_one_fails_alone(tmp_path, pacs):
    good = as_jpeg(photograph())
    broken = as_jpeg(photograph(SOPInstanceUID=good.SOPInstanceUID))
    broken.PixelData = broken.PixelData[:40] + bytes(len(broken.PixelData) - 40)
    nameless = photograph(SeriesInstanceUID=None)
    with Node(tmp_path, pacs_port=pacs.port, node={"quiet_seconds": 3600}) as node:
        node.send([changed(broken, SeriesInstanceUID=good.SeriesInstanceUID), nameless])
        node.send([enhanced(slices())])
        jobs = node.reaches("failed", "failed", "delivered")
        assert "unexpected" not in jobs[0].reason and "Series Instance UID" in jobs[1].reason

        node.send([good])
        node.reaches("delivered", "failed", "delivered")
        results = len(pacs.received)
        node.send(list(pacs.received))  # a PACS that routes everything routes our results too
        node.reaches("delivered", "failed", "delivered", *["skipped"] * results)
        assert len(pacs.received) == results


def test_review_release_titles_and_retention(tmp_path, pacs):
    routes = [route("solid", "MR", called_ae="REVIEW", review=True), route("flat", "OP")]
    settings = {"extra_ae_titles": ["REVIEW"], "retention_days": 0}
    with Node(tmp_path, pacs_port=pacs.port, routes=routes, node=settings) as node:
        series, images = slices(), node.data_dir / "spool" / "images"
        node.send(series[:-1], called="REVIEW")
        node.reaches("held")
        node.send([photograph()])
        node.reaches("held", "delivered")
        node.until(lambda: len(list(images.iterdir())) == 24)
        assert len(segs(pacs)) == 1

        assert node.cli("jobs", "release", 1).returncode == 0
        node.reaches("delivered", "delivered")
        assert "job 1 released" in node.cli("audit").stdout
        node.until(lambda: not list(node.data_dir.glob("spool/*/*")))

        node.send(series[-1:], called="REVIEW")
        assert "incomplete" in node.reaches("delivered", "delivered", "held")[2].reason
        node.send(series, called="REVIEW")
        assert node.reaches("delivered", "delivered", "superseded", "held")[3].frames == 25


def test_a_transfer_that_pauses_and_then_breaks_off_is_held(tmp_path, pacs):
    *most, last = slices()
    with Node(tmp_path, pacs_port=pacs.port, node={"quiet_seconds": 3}) as node:
        wire = Wire(node.port)
        wire.associate(uid.DeflatedExplicitVRLittleEndian)
        for image in most:
            wire.begin_store(image.SOPInstanceUID)
            wire.data(encode(image, False, True, deflated=True), last=True)
            assert wire.status() == 0
        time.sleep(2)
        wire.begin_store(last.SOPInstanceUID)
        wire.data(encode(last, False, True, deflated=True)[:-20])
        wire.socket.close()
        assert "1 image(s) broke off" in node.reaches("held")[0].reason and pacs.received == []


def test_a_reload_with_half_copied_weights_is_refused_and_the_old_model_serves_on(tmp_path, pacs):
    def reload():
        seen = node.ledger.audit.latest(1)
        node.process.send_signal(signal.SIGHUP)
        return node.until(lambda: [e for e in node.ledger.audit.latest(1) if [e] != seen])[0]

    with Node(tmp_path, pacs_port=pacs.port) as node:
        node.until(lambda: "is ready" in node.log)
        weights = tmp_path / "flat" / "weights.safetensors"
        weights.write_bytes(weights.read_bytes()[: weights.stat().st_size // 2])
        refused = reload()
        assert refused.action == "reload refused" and "flat does not load" in refused.detail
        node.send([photograph()])
        node.reaches("delivered")
        threshold_bundle(tmp_path / "flat", dimensions=2, modalities=["OP"], segments=2)
        assert reload().detail == "changed: the model flat (threshold 1, in place of flat 1)"
