"""Any order of arrivals, workers' fates, peers' answers, people's acts and restarts."""

import shutil
import tempfile
from collections import defaultdict
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from dicom_node.errors import NodeError
from dicom_node.ledger.states import UNFINISHED
from tests.ledgers import Desk, outcome_of

SERIES, PEERS = st.sampled_from("12"), ("pacs", "other")
ALLOWED = 2


class JobStates(RuleBasedStateMachine):
    """The model is what each series holds, which results were released and what peers got."""

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.desk = Desk(self.folder)
        self.slices, self.patient = defaultdict(set), {}
        self.released, self.offered, self.acknowledged = set(), {}, set()
        self.seen = []  # jobs as they once were, for reports that come late

    def teardown(self):
        try:
            self.everything_ends_once_all_is_well()
        finally:
            self.desk.close()
            shutil.rmtree(self.folder)

    @rule(
        series=SERIES,
        sop=st.sampled_from("abc"),
        patient=st.sampled_from("AAAB"),
        now=st.booleans(),
    )
    def arrive(self, series, sop, patient, now):
        for each in self.slices[series] | {sop}:
            self.desk.arrive(series, each)
        self.slices[series].add(sop)
        self.patient[series] = patient
        if now:
            self.plan(series)

    @rule(series=SERIES)
    def plan(self, series):
        if series in self.patient:
            hold = "a gap" if self.slices[series] == {"a", "c"} or series == "2" else None
            self.desk.plan(series, patient=self.patient[series], peers=PEERS, hold=hold)

    @rule(fate=st.sampled_from(["start", "finish", "finish", "fail", "lose", "refuse"]))
    def work(self, fate):
        for job in self.desk.attempts.next_up() + self.desk.attempts.running():
            self.seen.append(job)
            self.report(job, fate)

    @rule(index=st.integers(0, 50), fate=st.sampled_from(["finish", "fail", "lose"]))
    def report_late(self, index, fate):
        if self.seen:
            old = self.seen[index % len(self.seen)]
            before = self.desk.jobs.get(old.id)
            self.report(old, fate)
            if before.attempt != old.attempt or before.state not in ("queued", "running"):
                assert self.desk.jobs.get(old.id) == before

    def report(self, job, fate):
        attempts = self.desk.attempts
        attempts.start(job, "worker")
        if fate == "finish" and (order := self.desk.jobs.order(job.id)):
            attempts.finish(job, outcome_of(order))
        elif fate == "lose":
            attempts.lose(job, "died", allowed=ALLOWED)
        elif fate in ("fail", "refuse"):
            getattr(attempts, fate)(job, "a reason")

    @rule(peer=st.sampled_from(PEERS), answer=st.sampled_from(["yes", "yes", "later", "never"]))
    def send(self, peer, answer):
        deliveries = self.desk.deliveries
        for delivery in deliveries.due(peer):
            assert deliveries.offer(delivery)
            job, outcome = (
                self.desk.jobs.get(delivery.job_id),
                self.desk.jobs.outcome(delivery.job_id),
            )
            assert job.patient_id == self.patient[job.series_uid], "sent under an old identity"
            assert job.frames == len(self.slices[job.series_uid]), "sent though outdated"
            assert not outcome.hold or job.id in self.released, "sent though held"
            assert job.folder, "sent after retention"
            uid = outcome.files[0].sop_instance_uid
            made_by = (job.id, job.attempt)
            assert self.offered.setdefault(uid, made_by) == made_by, "two objects with one UID"
            if answer == "yes":
                self.acknowledged.add((job.id, peer))
                deliveries.succeed(delivery)
            elif answer == "later":
                deliveries.postpone(delivery, "down", retry_hours=24)
            else:
                deliveries.fail(delivery, "refused")

    @rule(index=st.integers(0, 50), act=st.sampled_from(["release", "retry", "discard"]))
    def steer(self, index, act):
        if jobs := list(self.desk.jobs.each()):
            job = jobs[-1 - index % len(jobs)]
            try:
                getattr(self.desk.steering, act)(job.id, "admin")
            except NodeError:
                assert self.desk.jobs.get(job.id) == job
            else:
                self.released |= {job.id} if act == "release" else set()

    @rule(hours=st.sampled_from([0.1, 30, 100]))
    def wait_and_restart(self, hours):
        self.desk.clock.time += hours * 3600
        self.desk.retention.expire(days=3)
        old, self.desk = self.desk, Desk(self.folder)
        self.desk.clock.time, self.desk._files = old.clock.time, old._files
        old.close()

    @invariant()
    def each_job_is_sound(self):
        unfinished = []
        for job in self.desk.jobs.each():
            states = [delivery.state for delivery in self.desk.deliveries.of(job.id)]
            assert job.reason
            assert ("pending" in states) == (job.state == "sending")
            assert job.losses < ALLOWED
            if job.state == "delivered":
                assert {(job.id, peer) for peer in PEERS} <= self.acknowledged
            if job.state in UNFINISHED:
                unfinished.append(job.series_uid)
                paths = {str(frame.path) for frame in self.desk.jobs.order(job.id).frames}
                assert paths <= self.desk.arrivals.paths(), "retention took what is still needed"
        assert len(unfinished) == len(set(unfinished)), "two live jobs for one stack"

    def everything_ends_once_all_is_well(self):
        for _ in range(2):
            self.desk.clock.time += 600
            for series in self.patient:
                self.plan(series)
            self.work("finish")
            for peer in PEERS:
                self.send(peer, "yes")
        jobs = list(self.desk.jobs.each())
        assert not {job.state for job in jobs} & {"queued", "running", "sending"}
        for series, patient in self.patient.items():
            assert any(
                (job.series_uid, job.patient_id, job.frames)
                == (series, patient, len(self.slices[series]))
                and job.state != "superseded"
                for job in jobs
            ), "a series was lost"


TestJobStates = JobStates.TestCase
TestJobStates.settings = settings(max_examples=80, stateful_step_count=40)
