"""Jobs: reading them, and the one place where their state changes."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from dicom_node.errors import NodeError
from dicom_node.ledger.audit import NODE, Audit
from dicom_node.ledger.database import Database
from dicom_node.ledger.states import ABANDONED, MOVES, WORKING, State
from dicom_node.logs import printable
from dicom_node.planning.outcome import Outcome
from dicom_node.planning.planned import SeriesUse, as_used, inputs_of
from dicom_node.planning.spec import JobSpec, Model
from dicom_node.spool.attempt import Attempt
from dicom_node.spool.folder import new_job_folder

PAGE = 1000


@dataclass(frozen=True)
class Job:
    """A row of the `jobs` table, whose columns `formats/` explains."""

    id: int
    batch_id: int
    job_key: str
    signature: str
    folder: str | None
    state: str
    reason: str
    decision: str
    model: str | None
    frames: int
    series_uid: str
    study_uid: str
    patient_id: str
    accession: str
    modality: str
    description: str
    scanner: str
    sender: str
    backfill: bool
    attempt: int
    losses: int
    not_before: float
    doubtful: bool | None
    created: float
    updated: float
    checksum: str
    result: str | None
    series: str
    notes: str
    review: bool
    corrected: bool
    supersedes: int | None
    superseded_by: int | None
    migrated: bool
    model_name: str
    model_version: str
    verdict: str | None
    shadow: str | None

    @property
    def uses(self) -> list[SeriesUse]:
        """What each series that the model was offered is used as, or why it is not."""
        return [SeriesUse(**use) for use in json.loads(self.series)]

    @property
    def made_by(self) -> Model:
        """The model that made the job's result, or that will make it."""
        return Model(name=self.model_name, version=self.model_version)

    def attempt_in(self, spool: Path) -> Attempt | None:
        """Return the job's latest attempt in this spool, or None if the job has no folder."""
        return Attempt(spool / self.folder, self.attempt) if self.folder else None

    def summary(self) -> dict[str, object]:
        """What `jobs --json` shows. It names no patient."""
        keys = ("id", "series_uid", "state", "reason", "model", "frames", "created", "updated")
        return {key: getattr(self, key) for key in keys} | {
            "model_version": self.model_version or None,
            "inputs": inputs_of(self.uses),
            "notes": self.notes.splitlines(),
            "supersedes": self.supersedes,
            "superseded_by": self.superseded_by,
        }


def series_json(uses: Sequence[SeriesUse]) -> str:
    return json.dumps([use.model_dump() for use in uses])


class Jobs:
    def __init__(self, db: Database, audit: Audit) -> None:
        self._db = db
        self._audit = audit

    def where(self, condition: str, *parameters: object) -> list[Job]:
        """Return the jobs that meet an SQL condition. Only the ledger's own parts call this."""
        rows = self._db.run(f"SELECT * FROM jobs WHERE {condition}", *parameters)
        return [Job(**row) for row in rows]

    def get(self, job_id: int) -> Job:
        if not 0 < job_id < 2**63 or not (found := self.where("id = ?", job_id)):
            raise NodeError(f"there is no job {job_id}")
        return found[0]

    def of_batch(self, batch_id: int) -> list[Job]:
        return self.where("batch_id = ? ORDER BY id", batch_id)

    def each(self, state: State | None = None) -> Iterator[Job]:
        """Yield the jobs, the oldest first, with only one page of them in memory at a time."""
        only, parameters = ("AND state = ?", [state]) if state else ("", [])
        last = 0
        while page := self.where(f"id > ? {only} ORDER BY id LIMIT {PAGE}", last, *parameters):
            yield from page
            last = page[-1].id

    def counts(self) -> dict[State, int]:
        rows = self._db.run("SELECT state, count(*) FROM jobs GROUP BY state")
        return dict.fromkeys(State, 0) | {State(state): count for state, count in rows}

    def spec(self, job_id: int) -> JobSpec | None:
        """Return a job's spec.

        It has none if there is nothing to run, or retention has deleted its images.
        """
        text = self._db.value("SELECT spec FROM work WHERE job_id = ?", job_id)
        return JobSpec.model_validate_json(text) if text else None

    def set_spec(self, job: Job, spec: JobSpec) -> JobSpec:
        """Store a job's spec with the UIDs of the SEGs that it supersedes, and return that."""
        earlier = self.outcome(job.supersedes) if job.supersedes else None
        spec = spec.model_copy(update={"supersedes": earlier.seg_uids if earlier else ()})
        self._db.run(
            "INSERT INTO work (job_id, spec) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET spec = ?2",
            *(job.id, spec.model_dump_json()),
        )
        return spec

    def outcome(self, job_id: int) -> Outcome | None:
        text = self._db.value("SELECT outcome FROM work WHERE job_id = ?", job_id)
        return Outcome.model_validate_json(text) if text else None

    def set_outcome(self, job: Job, outcome: Outcome) -> None:
        sql = "UPDATE work SET outcome = ? WHERE job_id = ?"
        self._db.run(sql, outcome.model_dump_json(), job.id)
        uses = as_used(job.uses, outcome)
        if job.result != outcome.key and (spec := self.spec(job.id)) and spec.made_by:
            self.set_model(job.id, spec.made_by)
        self.compare_again(job.study_uid)
        self.update(
            job.id,
            result=outcome.key,
            migrated=job.migrated and job.result == outcome.key,
            doubtful=outcome.doubtful,
            frames=outcome.frames,
            notes="\n".join(outcome.notes),
            series=series_json(uses),
            series_uid=uses[0].series_uid if uses else job.series_uid,
        )

    def set_model(self, job_id: int, model: Model) -> None:
        self.update(job_id, model_name=model.name, model_version=model.version)

    def unversioned(self) -> list[Job]:
        """The jobs whose kept results are from before the ledger recorded a model's version."""
        return self.where("model_version = '' AND result NOTNULL AND folder NOTNULL")

    def compare_again(self, study_uid: str) -> None:
        """Have a study's corrections compared again, because the study has new masks."""
        sql = """UPDATE corrections SET is_due = is_due + 1
                 WHERE study_uid = ? AND state != 'ignored'"""
        self._db.run(sql, study_uid)

    def update(self, job_id: int, **columns: object) -> None:
        """Change anything but a job's state."""
        assignments = ", ".join(f"{column} = ?" for column in columns)
        self._db.run(f"UPDATE jobs SET {assignments} WHERE id = ?", *columns.values(), job_id)

    def queue(self, job: Job, reason: str, *, actor: str = NODE, action: str | None = None) -> None:
        """Have a worker make the job's result, in an attempt that no earlier one can answer."""
        fresh = {"folder": job.folder or new_job_folder(), "attempt": job.attempt + 1, "losses": 0}
        self.move(job, State.QUEUED, reason, actor=actor, action=action, **fresh)

    def move(
        self,
        job: Job,
        state: State,
        reason: str,
        *,
        actor: str = NODE,
        action: str | None = None,
        **columns: object,
    ) -> None:
        """Change a job's state and record it. Call it in the transaction that read `job`."""
        if state not in MOVES[State(job.state)]:
            raise NodeError(f"job {job.id} is {job.state}, and cannot be {action or state}")
        if job.result and job.state in WORKING and state in (State.FAILED, *ABANDONED):
            self._db.insert("trash", path=job.folder)  # it was being made again, and is not there
            columns["folder"] = None
        if job.state == State.SUPERSEDED:
            columns["superseded_by"] = None
        if job.state == State.DISCARDED:
            columns["verdict"] = None
        now = self._db.now()
        self.update(job.id, **columns, state=state, reason=printable(reason), updated=now)
        self._db.run("UPDATE batches SET touched = ? WHERE id = ?", now, job.batch_id)
        if state != State.SENDING:
            self._db.run(
                "UPDATE deliveries SET state = 'waiting' WHERE job_id = ? AND state = 'pending'",
                job.id,
            )
        self._audit.record(actor, action or state, reason, job_id=job.id)

    def explain(self, job_id: int, reason: str) -> None:
        """Change the reason that a job shows, but not its state."""
        self.update(job_id, reason=printable(reason))
