"""A ledger with a clock that tests control, and short ways to take a job through it."""

from itertools import count

from dicom_node.holds import Hold
from dicom_node.ledger import Ledger
from dicom_node.ledger.arrivals import Arrival
from dicom_node.ledger.batches import Wait
from dicom_node.planning.candidate import Policy, Subject
from dicom_node.planning.outcome import Outcome, ResultFile
from dicom_node.planning.planned import PlannedJob
from dicom_node.planning.spec import JobSpec, Outputs, Source, SourceFrame
from dicom_node.records import digest_of

SEG = "1.2.840.10008.5.1.4.1.1.66.4"


class Clock:
    def __init__(self):
        self.time = 1e9

    def __call__(self):
        return self.time


class Desk(Ledger):
    def __init__(self, folder, routing="routing"):
        self.clock, self._files, self.routing = Clock(), count(), routing
        super().__init__(folder, clock=self.clock)

    def arrive(self, series="1", sop="1", study="1", of=None):
        """`of` is the series that the image first belonged to."""
        uid, path = f"{of or series}.{sop}", f"images/{next(self._files)}"
        arrival = Arrival(uid, path, "PACS", "NODE", self.now(), is_slice=True)
        self.arrivals.add(arrival, series_uid=series, study_uid=study, study=study, wait=Wait.QUIET)

    def plan(self, series="1", *, patient="A", peers=("pacs",), **changes):
        """Plan a series as one stack of all its images. Returns the newest job."""
        for batch in self.batches.unplanned():
            if batch.series_uid == series:
                kept = {a.sop_uid: a.path for a in self.arrivals.of(batch.id) if a.path}
                self.enter(batch, planned(series, kept, patient, peers, **changes))
        return [job for job in self.jobs.each() if job.series_uid == series][-1]

    def enter(self, batch, *jobs):
        return self.plans.apply(batch, jobs, routing=self.routing)

    def queued(self, series="1", **plan):
        self.arrive(series)
        return self.plan(series, **plan)

    def segment(self, job, files=None):
        self.attempts.start(job, "worker")
        self.attempts.finish(job, outcome_of(self.jobs.spec(job.id), files))
        return self.jobs.get(job.id)

    def due(self, peer="pacs"):
        return self.deliveries.due(peer, self.routing)

    def deliver(self, peer="pacs"):
        for delivery in self.due(peer):
            assert self.outbox.offer(delivery, self.routing)
            self.deliveries.succeed(delivery)

    def states(self):
        return [job.state for job in self.jobs.each()]


def planned(series, paths, patient, peers, *, hold=None, review=False, releasable=True):
    key, subjects = series + patient, (Subject(series_uid=series, patient_id=patient),)
    holds = (Hold(code="incomplete", message=hold),) if hold else ()
    if not releasable:
        return PlannedJob(key, hold, subjects, len(paths), holds=holds, model="m")
    frames = [SourceFrame(path=path, sop_uid=sop) for sop, path in sorted(paths.items())]
    source = Source(key=key, images=digest_of(sorted(paths)), label="series 1", frames=frames)
    spec = JobSpec(model="m", digest=series, sources=[source], outputs=Outputs(), holds=holds)
    policy = Policy(review=review, send_to=peers)
    return PlannedJob(key, "taken", subjects, len(paths), model="m", spec=spec, policy=policy)


def outcome_of(spec, files=None):
    uid, (source,) = digest_of(spec.signature, spec.supersedes, len(spec.holds)), spec.sources
    seg = ResultFile(name="seg.dcm", kind="seg", sop_class_uid=SEG, sop_instance_uid=uid)
    return Outcome(
        key=spec.signature,
        holds=spec.holds,
        inputs={"image": source.key},
        files=files or [seg],
        frames=len(source.frames),
    )
