"""A ledger with a clock that tests control, and short ways to take a job through it."""

from datetime import UTC, datetime
from itertools import count

from dicom_node.ledger import Ledger
from dicom_node.ledger.arrivals import Arrival
from dicom_node.ledger.plans import Planned, Subject
from dicom_node.ledger.states import State
from dicom_node.planning.order import Order, Outcome, Outputs, ResultFile, SourceFrame, digest_of

SEG = "1.2.840.10008.5.1.4.1.1.66.4"


class Clock:
    def __init__(self):
        self.time = 1e9

    def __call__(self):
        return self.time


class Desk(Ledger):
    def __init__(self, folder):
        self.clock, self._files = Clock(), count()
        super().__init__(folder, clock=self.clock)

    def arrive(self, series="1", sop="1", study="1", of=None):
        """`of` is the series that the image first belonged to."""
        arrival = Arrival(
            f"{of or series}.{sop}", f"images/{next(self._files)}", "PACS", "NODE", self.now()
        )
        self.arrivals.add(arrival, series_uid=series, study_uid=study, at_once=False)

    def plan(self, series="1", *, patient="A", peers=("pacs",), **order):
        """Plan a series as one stack of all its images. Returns the newest job."""
        for batch in self.arrivals.unplanned():
            if batch.series_uid == series:
                kept = {a.sop_uid: a.path for a in self.arrivals.of(batch.id) if a.path}
                self.plans.apply(batch, [planned(series, kept, patient, peers, **order)])
        return [job for job in self.jobs.each() if job.series_uid == series][-1]

    def queued(self, series="1", **plan):
        self.arrive(series)
        return self.plan(series, **plan)

    def segment(self, job, files=None):
        self.attempts.start(job, "worker")
        self.attempts.finish(job, outcome_of(self.jobs.order(job.id), files))
        return self.jobs.get(job.id)

    def deliver(self, peer="pacs"):
        for delivery in self.deliveries.due(peer):
            assert self.deliveries.offer(delivery)
            self.deliveries.succeed(delivery)

    def states(self):
        return [job.state for job in self.jobs.each()]


def planned(series, paths, patient, peers, **changes):
    order = Order(
        model="m",
        digest=series,
        identity=patient,
        frames=[SourceFrame(path=path, sop_uid=sop) for sop, path in sorted(paths.items())],
        outputs=Outputs(segments=(0,)),
        created=datetime(2024, 1, 2, tzinfo=UTC),
        **changes,
    )
    subject, forms = Subject(series_uid=series, patient_id=patient), dict.fromkeys(peers, "viewer")
    return Planned(series + patient, State.QUEUED, "taken", subject, len(paths), "m", order, forms)


def outcome_of(order, files=None):
    uid = digest_of(order.fingerprint, order.supersedes, order.hold)
    seg = ResultFile(name="seg.dcm", kind="seg", sop_class_uid=SEG, sop_instance_uid=uid)
    return Outcome(hold=order.hold, files=files or [seg] * order.releasable, frames=1)
