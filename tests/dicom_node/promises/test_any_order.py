"""What must always hold, in any order of events. docs/architecture.md numbers the statements.

The model knows only what an outsider could: what was acknowledged, what people did, what the
configuration says, and what reached the peers.
"""

import os
import shutil
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)
from pydicom import dcmread, uid

from dicom_node.errors import NodeError
from dicom_node.ledger.arrivals import Arrivals
from dicom_node.ledger.history import History
from dicom_node.process.loop import DISK_ERRORS
from dicom_node.reader.instance import Instance
from dicom_node.results import modules
from kit.phantoms import Geometry, photograph
from kit.simulation import PEERS, Simulation
from kit.studies import series_of, series_used

MEMORY = Path("/dev/shm")  # where the ledger's flushes take no time
SLICES = 4
GEOMETRY = Geometry(spacing=(4.0, 4.0), shape=(12, 12), heights=range(0, 8 * SLICES, 8))
DETAILS = ("PatientID", "StudyInstanceUID", "AccessionNumber", "PatientBirthDate")
CHANGES = (*DETAILS, "SeriesInstanceUID", "pixels", "syntax")
SEND_TO = [["pacs"], ["pacs", "other"], ["other"]]
SERIES = st.sampled_from(["flair", "t1ce", "eye"])
BREAKS = st.sampled_from(["cut early", "cut late", "no room", "ledger full", "killed"])
# Most events are followed by all the node's stages, and some by only the first few or by none.
THEN = st.sampled_from([3, 3, 3, 3, 2, 1, 0])


def images_of(kind, changes):
    """A series that is bright on the left, or on the right if its pixels have been changed."""
    number, columns = 1 + len(kind), slice(7, 11) if "pixels" in changes else slice(1, 5)
    header = {
        "PatientID": f"P{int('PatientID' in changes)}",
        "StudyInstanceUID": f"1.{int('StudyInstanceUID' in changes)}",
        "AccessionNumber": f"A{int('AccessionNumber' in changes)}",
        "PatientBirthDate": f"196{int('PatientBirthDate' in changes)}0101",
        "SeriesInstanceUID": f"2.{number}.{int('SeriesInstanceUID' in changes)}",
    }
    pixels = np.full((12, 12), 20, np.uint16)
    pixels[3:9, columns] = 250
    if kind == "eye":
        large = np.kron(pixels, np.ones((4, 4))).astype(np.uint8)
        images = [photograph(np.stack([large] * 3, axis=-1), **header)]
    else:
        images = series_of(kind, GEOMETRY, **header, PixelData=pixels.tobytes())
    for index, image in enumerate(images):
        image.SOPInstanceUID, image.side = f"3.{number}.{index}", "pixels" in changes
        if "syntax" in changes:
            image.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    return images


def details_of(dataset):
    return tuple(map(dataset.get, DETAILS))


class Promises(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.patches = ExitStack()
        self.patches.enter_context(patch.object(os, "fsync"))
        self.patches.enter_context(patch.object(modules, "SOFTWARE_VERSION", "1"))
        self.folder = Path(tempfile.mkdtemp(dir=MEMORY if MEMORY.is_dir() else None))
        self.node = Simulation(self.folder)
        self.node.route(report=False, overlay=False)
        self.node.on_store = self.check_what_goes_out
        self.changes = {kind: frozenset() for kind in ("eye", "flair", "t1ce")}
        self.current, self.owed = {}, set()  # acknowledged images by UID; those not yet lost
        self.released, self.discarded = {}, set()  # holds' codes by SEG UID; sets of image UIDs
        self.contents, self.results, self.at_peers = {}, {}, set()
        self.outdated = set()  # the details that an image has come again without
        self.is_broken = False

    def teardown(self):
        try:
            if not self.is_broken:
                self.every_image_ends_in_a_result_or_a_reason()
        finally:
            self.patches.close()
            self.node.ledger.close()
            shutil.rmtree(self.folder)

    def go_on(self, stages):
        node = self.node
        for stage in (node.plan, lambda: node.wait(301), node.plan)[: 3 * bool(stages)]:
            stage()
        for stage in (node.segment, node.dispatch)[: max(stages - 1, 0)]:
            stage()

    def send(self, images, **options):
        for image in images:
            if self.node.send([image], **options):
                name, details = image.SOPInstanceUID, details_of(image)
                if name not in self.owed:  # the node can't know what it was before
                    self.outdated -= {details} if name in self.current else set()
                elif (before := details_of(self.current[name])) != details:
                    self.outdated = (self.outdated | {before}) - {details}
                self.current[name] = image
                self.owed.add(name)

    @initialize(
        review=st.booleans(),
        mood=st.sampled_from(["well", "down"]),
        kind=SERIES,
        how=BREAKS | st.sampled_from(["changed", "whole"]),
    )
    def begin(self, review, mood, kind, how):
        self.node.route(review=review)
        self.node.moods["pacs"] = mood
        if how == "whole":
            self.arrive(kind, "PACS", 3)
        elif how == "changed":
            self.change_pixels_during_an_outage(kind, 3)
        else:
            self.break_off(kind, how)

    @rule(kind=SERIES, sender=st.sampled_from(["PACS", "SCANNER"]), then=THEN)
    def arrive(self, kind, sender, then):
        self.send(images_of(kind, self.changes[kind]), calling=sender)
        self.go_on(then)

    @rule(kind=SERIES, change=st.sampled_from(CHANGES), pauses=st.booleans(), then=THEN)
    def come_again_changed(self, kind, change, pauses, then):
        self.changes[kind] ^= {change}
        images = images_of(kind, self.changes[kind])
        is_here = all(image.SOPInstanceUID in self.owed for image in images)
        if pauses and is_here and change not in ("pixels", "SeriesInstanceUID"):
            self.send(images[:2])
            self.go_on(3)
        self.send(images)
        self.go_on(then)

    @rule(kind=SERIES, then=THEN)
    def change_pixels_during_an_outage(self, kind, then):
        self.node.moods = dict.fromkeys(PEERS, "down")
        self.arrive(kind, "PACS", 3)
        self.node.moods = dict.fromkeys(PEERS, "well")
        self.come_again_changed(kind, "pixels", False, then)

    @rule(change=st.sampled_from(DETAILS), event=st.sampled_from(["restart", "expire", "restore"]))
    def correct_one_series_and_send_another(self, change, event):
        self.arrive("flair", "PACS", 0)
        self.changes["flair"] ^= {"SeriesInstanceUID"}  # so that the spool loses the first copies
        self.come_again_changed("flair", change, False, 3)
        self.node.housekeeper.step()
        self.befall(event, 0)
        self.arrive("eye", "SCANNER", 3)

    @rule(kind=SERIES, how=BREAKS)
    def break_off(self, kind, how):
        *most, last = images_of(kind, self.changes[kind])
        self.send(most)
        if how == "no room":
            self.node.configure(limits={"free_disk_mb": 10**9})
            self.send([last])
            self.node.configure(limits={"free_disk_mb": 0})
        elif how == "killed":
            self.node.kill_in(last.SeriesInstanceUID)
        elif how == "ledger full":
            with self.node.ledger_full():
                self.send([last])
                with suppress(*DISK_ERRORS):
                    self.go_on(3)
        else:
            self.send([last], cut_at=20 if how == "cut early" else -10)
        self.go_on(3)

    @rule(
        change=st.sampled_from(["review", "send_to", "per_series", "model", "version"]), then=THEN
    )
    def reconfigure(self, change, then):
        node, route = self.node, self.node.routes["MR"]
        if change == "model":
            node.use_models(3 - node.versions["flat"])
        elif change == "version":
            modules.SOFTWARE_VERSION += "1"
            node.restart()
        elif change == "send_to":
            node.route(send_to=SEND_TO[SEND_TO.index(route.get("send_to", ["pacs"])) - 1])
        else:
            node.route(**{change: not route.get(change)})
        node.dispatch()  # before the planner has heard of it
        self.go_on(then)

    @rule(index=st.integers(0, 2), act=st.sampled_from(["release", "discard", "retry"]), then=THEN)
    def decide(self, index, act, then):
        ledger = self.node.ledger
        if jobs := [job for job in self.node.jobs() if job.state != "superseded"]:
            job = jobs[-1 - index % len(jobs)]
            spec, outcome = ledger.jobs.spec(job.id), ledger.jobs.outcome(job.id)
            stacks = {frozenset(f.sop_uid for f in s.frames) for s in spec.sources} if spec else {}
            codes = [hold.code for hold in ledger.outbox.holds(job)]
            with suppress(NodeError):
                self.node.act(act, job.id)
                if act == "discard":
                    self.discarded.update(stacks)
                elif act == "release" or (job.state == "delivered" and job.folder):
                    self.discarded.difference_update(stacks)
                    for seg in outcome.seg_uids:
                        self.released.setdefault(seg, []).extend(codes)
                    self.released.setdefault(outcome.key, [])
        self.go_on(then)

    @rule(then=THEN)
    def discard_and_think_again(self, then):
        self.decide(0, "discard", 0)
        self.node.route(review=False)
        self.decide(0, "retry", then)

    @rule(peer=st.sampled_from(PEERS), mood=st.sampled_from(["well", "well", "down", "mute"]))
    def change_mood(self, peer, mood):
        self.node.moods[peer] = mood
        self.go_on(3)

    @rule(
        event=st.sampled_from(["clock", "expire", "restart", "back_up", "restore", "lose_spool"]),
        then=THEN,
    )
    def befall(self, event, then):
        if event == "clock":
            self.node.wall.time += 3600 if then % 2 else -3600
        else:
            getattr(self.node, event)()
        if event == "restore":  # what neither the spool nor the backup has is past knowing
            files = map(dcmread, self.node.spool.root.glob("images/*"))
            self.owed &= {image.SOPInstanceUID for image in files}
        self.go_on(then)

    def sources_of(self, seg):
        """The UIDs of the images of each series that a SEG was made from, by the series' UID."""
        (own,), current = seg.ReferencedSeriesSequence, self.current.values()
        sources = {
            series: frozenset(i.SOPInstanceUID for i in current if i.SeriesInstanceUID == series)
            for series in series_used(seg)
        }
        listed = frozenset(each.ReferencedSOPInstanceUID for each in own.ReferencedInstanceSequence)
        assert all(sources.values()), "5: a series that has since moved"
        return sources | {own.SeriesInstanceUID: listed}

    def check_what_goes_out(self, peer, seg):
        self.is_broken = True
        node, name, sources = self.node, seg.SOPInstanceUID, self.sources_of(seg)
        images = {s: [self.current[i] for i in sorted(uids)] for s, uids in sources.items()}
        every = [image for own in images.values() for image in own]
        route = node.routes[every[0].Modality]
        sides = {image.side for image in every}
        marked = set(np.nonzero(seg.pixel_array)[-1] >= seg.Columns // 2)
        sending = node.ledger.jobs.where("state = 'sending'")
        is_released = name in self.released or any(job.result in self.released for job in sending)

        assert self.contents.setdefault(name, node.got[peer][-1]) == node.got[peer][-1], "2"
        result = repr(
            [seg.DeviceSerialNumber]
            + [[i.SOPInstanceUID, i.side, i.SeriesInstanceUID, *details_of(i)] for i in every]
        )
        is_first = self.results.setdefault(result, name) == name
        assert is_first or "sent-before" in self.released.get(name, ()), "3: a second result"
        assert self.discarded.isdisjoint(sources.values()), "4: it was discarded"
        assert marked <= sides, "5: old pixels"
        for keyword in DETAILS[:2] if is_released else DETAILS:
            reference = next(iter(images.values()))
            assert {image.get(keyword) for image in reference} == {seg.get(keyword)}, "5: identity"
        assert is_released or details_of(seg) not in self.outdated, "5: corrected elsewhere"
        assert len({(image.PatientID, image.StudyInstanceUID) for image in every}) == 1
        assert all(i.SeriesInstanceUID == s for s, own in images.items() for i in own), "5: series"
        assert peer in route.get("send_to", ["pacs"]), "5: an old destination"
        assert node.models[route["model"]].bundle.digest.startswith(seg.DeviceSerialNumber), "5"
        assert is_released or not route["review"], "5: not reviewed"
        is_whole = all(len(own) == SLICES or own[0].Modality == "OP" for own in images.values())
        assert is_whole or is_released, "6: incomplete"
        self.at_peers.add((peer, name))
        self.is_broken = False

    @invariant()
    def no_job_denies_what_a_peer_may_hold(self):
        ledger = self.node.ledger
        for job in self.node.jobs():
            assert job.reason
            if outcome := ledger.jobs.outcome(job.id):
                holders = {peer for peer, name in self.at_peers if name in outcome.seg_uids}
                assert holders <= ledger.history.at_peers(job).keys(), "7: it was sent"

    def every_image_ends_in_a_result_or_a_reason(self):
        self.node.moods = dict.fromkeys(PEERS, "well")
        for _ in range(3):
            self.go_on(3)
        jobs = [job for job in self.node.jobs() if job.state != "superseded"]
        assert not self.node.ledger.batches.unplanned(), "1: it is never planned"
        assert not {job.state for job in jobs} & {"queued", "running", "sending"}, "1: it is stuck"
        assert not any("unexpected" in job.reason for job in jobs)
        said = {job.series_uid for job in jobs} | {u.series_uid for job in jobs for u in job.uses}
        assert {self.current[name].SeriesInstanceUID for name in self.owed} <= said, "1: it is lost"


def explore(examples, steps):
    limits = settings(
        max_examples=examples,
        stateful_step_count=steps,
        report_multiple_bugs=False,
        phases=[Phase.generate],
    )
    run_state_machine_as_test(Promises, settings=limits)


def test_the_promises_hold_in_any_order_of_events():
    explore(int(os.environ.get("EXAMPLES", 30)), steps=20)


@pytest.mark.parametrize(
    ("owner", "method", "fault", "broken"),
    [
        (Arrivals, "missed", lambda *_: (0, False), "6: incomplete"),
        (Instance, "checksum", lambda _: "", "5: old pixels"),
        (History, "is_discarded", lambda *_: False, "4: it was discarded"),
    ],
    ids=["a miss is never noted", "an image is known by its UID", "a discard is forgotten"],
)
def test_it_finds_a_fault_that_is_put_back(monkeypatch, owner, method, fault, broken):
    monkeypatch.setattr(owner, method, fault)
    with pytest.raises(AssertionError, match=broken):
        explore(300, steps=5)
