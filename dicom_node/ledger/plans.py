"""Bringing a batch's jobs into line with its latest plan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType

from dicom_node.ledger.audit import NODE, Audit
from dicom_node.ledger.batches import Batch, Batches
from dicom_node.ledger.database import Database
from dicom_node.ledger.deliveries import Deliveries
from dicom_node.ledger.history import History
from dicom_node.ledger.jobs import Job, Jobs, series_json
from dicom_node.ledger.outbox import Outbox
from dicom_node.ledger.states import REPLACEABLE, WORKING, State
from dicom_node.ledger.studies import Studies
from dicom_node.logs import printable
from dicom_node.planning.candidate import Candidate
from dicom_node.planning.planned import PlannedJob, as_used
from dicom_node.planning.spec import JobSpec, Model
from dicom_node.spool.folder import new_job_folder


@dataclass(frozen=True)
class Plans:
    _db: Database
    _batches: Batches
    _studies: Studies
    _jobs: Jobs
    _deliveries: Deliveries
    _outbox: Outbox
    _history: History
    _audit: Audit

    def apply(
        self,
        batch: Batch,
        plan: Sequence[PlannedJob],
        *,
        routing: str,
        candidates: Sequence[Candidate] | None = (),
        migrated: Mapping[str, int] = MappingProxyType({}),
    ) -> bool:
        """Keep the jobs that `plan` still calls for, add what is new and supersede the rest.

        Returns False, and does nothing, if the batch has changed since it was read.

        Args:
            routing: The digest of the routes and models that the plan was made by.
            candidates: What a series offers its study; None if all its files are gone.
            migrated: By a planned job's signature, the job of format 1 that stands for it.
        """
        with self._db.transaction():
            if not self._batches.mark_planned(batch, routing):
                return False
            if candidates is None:
                self._studies.lose_images(batch.id)
            else:
                self._studies.offer(batch, candidates)
            jobs, current = self._jobs.of_batch(batch.id), {}
            alike: dict[str, list[Job]] = {}
            for job in reversed(jobs):
                alike.setdefault(job.signature, []).append(job)
            for planned in plan:
                if job_id := migrated.get(planned.signature):
                    standing: Job | None = self._jobs.get(job_id)
                else:
                    standing = self._standing(planned, alike.get(planned.signature, []))
                if standing:
                    self._renew(standing, planned)
                current[standing.id if standing else self._create(batch, planned, jobs)] = planned
            successors = {planned.key: job_id for job_id, planned in current.items()}
            for job in jobs:
                if job.id not in current and job.state in REPLACEABLE:
                    self._supersede(job, by=successors.get(job.job_key))
        return True

    def _standing(self, planned: PlannedJob, alike: Sequence[Job]) -> Job | None:
        """Find the existing job that already is this planned one.

        A superseded job counts too, if a peer may hold its result.
        """
        for job in alike:
            has_same_files = job.result is None or job.checksum in planned.checksums
            if has_same_files and (job.state != State.SUPERSEDED or self._history.at_peers(job)):
                return job
        return None

    def _renew(self, job: Job, planned: PlannedJob) -> None:
        if planned.spec is None:
            self._jobs.update(job.id, frames=planned.frames)
            self._add_aliases(job.id, planned)
            return
        old, outcome = self._jobs.spec(job.id), self._jobs.outcome(job.id)
        spec = self._jobs.set_spec(job, planned.spec)
        came_again = _files(old) != _files(spec) and spec.has_images
        # Turning review off must not send, unseen, all that was waiting for it.
        keeps_review = job.review and job.state == State.HELD and not came_again
        is_made = job.result is not None and job.state not in WORKING
        self._jobs.update(
            job.id,
            signature=planned.signature,
            checksum=job.checksum if is_made and job.checksum else planned.checksums[0],
            series=series_json(as_used(planned.series, outcome)),
            model=planned.model,
            review=planned.policy.review or keeps_review,
            shadow=planned.policy.shadow if spec.has_images else None,
            corrected=planned.corrected,
        )
        is_redirected = self._deliveries.set_destinations(job.id, planned.policy.send_to)
        if job.state == State.DISCARDED:
            return
        if not is_made:
            if spec != old:  # the new copy of an image may be sound where the first was broken
                self._jobs.queue(job, "planned again")
        elif job.state != State.FAILED or came_again or is_redirected:
            if job.state == State.DELIVERED and came_again and not is_redirected:
                self._audit.record(NODE, "unchanged", "the same images came again", job_id=job.id)
            self._outbox.settle(job.id)

    def _create(self, batch: Batch, planned: PlannedJob, jobs: Sequence[Job]) -> int:
        now, decision, subject = self._db.now(), printable(planned.reason), planned.subjects[0]
        state = _first_state(planned)
        model = (planned.spec and planned.spec.made_by) or Model(name=planned.model or "")
        earlier = self._last_sent(planned, jobs) if planned.spec else None
        job_id = self._db.insert(
            "jobs",
            batch_id=batch.id,
            job_key=planned.key,
            signature=planned.signature,
            checksum=planned.checksums[0],
            folder=planned.spec and new_job_folder(),
            state=state,
            reason="waiting for a worker" if planned.spec else decision,
            decision=decision,
            model=planned.model,
            frames=planned.frames,
            series=series_json(planned.series),
            model_name=model.name,
            model_version=model.version,
            shadow=planned.policy.shadow,
            review=planned.policy.review,
            corrected=planned.corrected,
            supersedes=earlier and earlier.id,
            backfill=batch.backfill,
            attempt=1 if planned.spec else 0,
            created=now,
            updated=now,
            **subject.model_dump(),
        )
        self._add_aliases(job_id, planned)
        frames = f"{planned.frames} frame(s)"
        self._audit.record(subject.sender, "received", frames, job_id=job_id, time=batch.received)
        self._audit.record(NODE, state, decision, job_id=job_id)
        if planned.spec:
            self._jobs.set_spec(self._jobs.get(job_id), planned.spec)
            self._deliveries.set_destinations(job_id, planned.policy.send_to)
        if earlier:
            self._jobs.update(earlier.id, superseded_by=job_id)
            self._audit.record(NODE, "followed", f"by job {job_id}", job_id=earlier.id)
            self._audit.record(NODE, "follows", f"job {earlier.id}", job_id=job_id)
        return job_id

    def _last_sent(self, planned: PlannedJob, jobs: Sequence[Job]) -> Job | None:
        """The latest job of this stack or study, and model, whose result a peer may hold."""
        same = (j for j in reversed(jobs) if (j.job_key, j.model) == (planned.key, planned.model))
        return next(filter(self._history.at_peers, same), None)

    def _supersede(self, job: Job, *, by: int | None) -> None:
        reason = "its images, patient, route or model have changed since"
        reason = self._history.with_peers_holding(job, reason + (f": see job {by}" if by else ""))
        self._jobs.move(job, State.SUPERSEDED, reason, superseded_by=by)

    def _add_aliases(self, job_id: int, planned: PlannedJob) -> None:
        names = {(subject.patient_id, subject.accession) for subject in planned.subjects}
        for name in names if len(names) > 1 else ():
            self._db.run("INSERT OR IGNORE INTO aliases VALUES (?, ?, ?)", job_id, *name)


def _first_state(planned: PlannedJob) -> State:
    if planned.spec:
        return State.QUEUED
    return State.FAILED if planned.failed else State.HELD if planned.holds else State.SKIPPED


def _files(spec: JobSpec | None) -> set[object]:
    return {frame.path for source in spec.sources for frame in source.frames} if spec else set()
