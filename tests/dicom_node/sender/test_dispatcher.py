import threading
from pathlib import Path

import pytest
import tomlkit
from pydicom import dcmread, uid
from pynetdicom.dimse_primitives import C_STORE

from dicom_node.config.load import parse_config
from dicom_node.demo.pacs import StandInPacs
from dicom_node.planning.outcome import ResultFile
from dicom_node.sender import dispatcher as dispatcher_module
from dicom_node.sender.destination import echo
from dicom_node.sender.dispatcher import Dispatcher
from dicom_node.sender.errors import PeerError
from dicom_node.spool.attempt import Attempt, AttemptEnding
from dicom_node.spool.folder import Spool
from kit.certificates import issue
from kit.ledgers import Desk
from kit.needs import program
from kit.peers import LOOPBACK, Server, free_port
from kit.phantoms import photograph

KINDS = {"seg": uid.SegmentationStorage, "overlay": uid.SecondaryCaptureImageStorage}


class Post:
    """A dispatcher with one result of two files to deliver."""

    def __init__(self, folder, **tables):
        self.desk, self.port = Desk(folder), free_port()
        peer = {"ae_title": "PACS", "host": LOOPBACK, "port": self.port}
        settings = {"node": {}, "peers": {"pacs": peer}, "limits": {"stall_seconds": 3}, **tables}
        self.config = parse_config(tomlkit.dumps(settings), Path("node.toml"))
        self.desk.routing = self.config.routing
        spool, job = Spool.take_over(folder), self.desk.queued()
        attempt = Attempt(spool.root / job.folder, 1)
        attempt.draft.mkdir(parents=True)
        self.folder = attempt.draft
        files = [self._file(*kind) for kind in KINDS.items()]
        attempt.finish(AttemptEnding())
        self.folder = attempt.results
        self.desk.segment(job, files)
        self.dispatcher = Dispatcher("pacs", lambda: self.config, spool, self.desk)

    def _file(self, kind, sop_class):
        dataset = photograph(sop_class=sop_class)
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        dataset.save_as(self.folder / kind, enforce_file_format=True)
        return ResultFile(
            name=kind, kind=kind, sop_class_uid=sop_class, sop_instance_uid=dataset.SOPInstanceUID
        )

    def step(self, after=0):
        self.desk.clock.time += after
        self.dispatcher.step()
        return self.desk.jobs.get(1)


class Moody(StandInPacs):
    """Answers each object as scripted, then with Success."""

    def __init__(self, port, *answers):
        super().__init__(port)
        self.answers, self.wake = list(answers), threading.Event()

    def store(self, event):
        super().store(event)
        answer = self.answers.pop(0) if self.answers else 0
        if answer == "abort":
            event.assoc.abort()
        elif answer == "hang":
            self.wake.wait(30)
        return answer if isinstance(answer, int) else 0


@pytest.fixture
def post(tmp_path):
    return Post(tmp_path)


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (0xA700, "0xA700, Refused: Out of Resources"),
        (0xC001, "0xC001"),
        ("abort", "aborted"),
        ("hang", "in time"),
    ],
)
def test_a_failure_is_retried_with_the_same_object_and_only_what_is_missing(post, answer, reason):
    with Moody(post.port, 0, answer) as pacs:
        job = post.step()
        pacs.wake.set()
        assert job.state == "sending" and reason in job.reason
        assert post.step().state == "sending", "too soon for another try"
        assert post.step(after=1).state == "delivered"
    seg, overlay = (dcmread(post.folder / kind) for kind in KINDS)
    assert pacs.received == [seg, overlay, overlay]


def test_a_warning_means_stored_and_is_reported(post):
    with Moody(post.port, 0xB000):
        job = post.step()
    assert job.state == "delivered" and "warning 0xB000, Coercion" in job.reason


def test_a_peer_that_takes_only_implicit_vr_gets_that(post):
    pacs = StandInPacs(post.port)
    for sop_class in KINDS.values():
        pacs.ae.remove_supported_context(sop_class, uid.ExplicitVRLittleEndian)
    with pacs:
        assert post.step().state == "delivered"
    assert {each.file_meta.TransferSyntaxUID for each in pacs.received} == {
        uid.ImplicitVRLittleEndian
    }
    assert pacs.received[0].PixelData == dcmread(post.folder / "seg").PixelData


@pytest.mark.parametrize("refused", [["seg"], ["seg", "overlay"]])
def test_a_refused_class_is_named_and_the_rest_still_goes(post, refused):
    pacs = StandInPacs(post.port)
    for kind in refused:
        pacs.ae.remove_supported_context(KINDS[kind])
    with pacs:
        job = post.step()
    assert job.state == "failed" and "does not take Segmentation Storage" in job.reason
    assert len(pacs.received) == 2 - len(refused)


def test_a_long_pause_ends_when_the_peer_returns(post, monkeypatch):
    monkeypatch.setattr(dispatcher_module, "PROBE_SECONDS", 0)
    for _ in range(10):
        assert "unreachable" in post.step(after=300).reason
    with StandInPacs(post.port):
        post.step()
        assert post.step().state == "delivered"


def test_a_peer_that_is_corrected_is_tried_at_once(post):
    for _ in range(10):
        post.step(after=300)
    peer = post.config.peers["pacs"].model_copy(update={"port": free_port()})
    post.config = post.config.model_copy(update={"peers": {"pacs": peer}})
    with StandInPacs(peer.port):
        assert post.step().state == "delivered"


def test_a_result_that_is_gone_or_damaged_fails_with_that_reason(post):
    (post.folder / "overlay").unlink()
    (post.folder / "seg").write_bytes((post.folder / "seg").read_bytes()[:-500])
    with StandInPacs(post.port) as pacs:
        assert "missing from the spool, or damaged" in post.step().reason
    assert pacs.received == []


def test_news_in_the_middle_of_a_delivery_stops_the_rest(post):
    class Correcting(StandInPacs):
        def store(self, event):
            post.desk.arrive()
            return super().store(event)

    with Correcting(post.port) as pacs:
        assert post.step().state == "sending"
    assert len(pacs.received) == 1


@pytest.mark.parametrize(
    ("setting", "value", "words"),
    [
        ("require_calling_aet", ["SOMEONE"], "our title is unknown there"),
        ("require_called_aet", True, "wrong called title"),
    ],
)
def test_a_rejection_is_explained(post, setting, value, words):
    pacs = StandInPacs(post.port)
    pacs.ae.ae_title = "ARCHIVE"
    setattr(pacs.ae, setting, value)
    with pacs, pytest.raises(PeerError, match=words):
        echo(post.config, "pacs")


@pytest.mark.parametrize(
    ("its_own", "it_trusts", "reason"),
    [("ours", "ours", "stored by"), ("theirs", "ours", "not trusted"), ("ours", "theirs", "TLS")],
)
def test_tls_to_dcmtk_needs_both_certificates_trusted(tmp_path, its_own, it_trusts, reason):
    post = Post(tmp_path, tls=issue(tmp_path / "ours", "node", "pacs"))
    issue(tmp_path / "theirs", "pacs")
    key, certificate = tmp_path / its_own / "pacs.key", tmp_path / its_own / "pacs.crt"
    tls = ["+tls", key, certificate, "+cf", tmp_path / it_trusts / "ca.crt"]
    with Server(tmp_path / "pacs", [program("storescp"), *tls, post.port], post.port):
        assert reason in post.step().reason
    assert len(list((tmp_path / "pacs").glob("S*.1.*"))) == (2 if reason == "stored by" else 0)


@pytest.mark.parametrize(
    ("answer", "state"),
    [
        *((status, "failed") for status in (0x0122, 0xA800, 0xA900, 0xA9FF)),
        *((status, "sending") for status in (0xA700, 0xC000, 0x0110, 0x0124, "abort")),
        *((status, "delivered") for status in (0x0111, 0x0001, 0x0107, 0xB006, 0xB007)),
    ],
)
def test_whatever_a_peer_says_to_the_seg_the_overlay_still_goes(post, answer, state):
    with Moody(post.port, answer) as pacs:
        job = post.step()
    assert job.state == state and (state != "failed" or "Segmentation Storage" in job.reason)
    assert [each.SOPClassUID for each in pacs.received] == list(KINDS.values())


@pytest.mark.parametrize("first", [0, 0xFF00], ids=["Success", "Pending"])
def test_a_second_answer_to_one_object_is_not_taken_for_the_next_ones(post, first):
    class Stammering(Moody):
        def store(self, event):
            if not self.received:
                answer = C_STORE()
                answer.MessageIDBeingRespondedTo, answer.Status = event.request.MessageID, first
                event.assoc.dimse.send_msg(answer, event.context.context_id)
            return super().store(event)

    with Stammering(post.port, 0, 0xA700):
        job = post.step()
    assert job.state == "sending" and "Secondary Capture Image Storage with failure" in job.reason
    assert post.desk.deliveries.of(job.id)[0].stored == ["seg"]
