"""What each route's shadow model is yet to run on, and what it made.

A shadow's run is no job, and so has no way to the outbox.
"""

import json
from dataclasses import dataclass

from dicom_node.ledger.agreements import Agreements, Comparison
from dicom_node.ledger.database import Database
from dicom_node.ledger.jobs import Job, Jobs
from dicom_node.ledger.states import WORKING
from dicom_node.logs import printable
from dicom_node.planning.comparison import ShadowAnswer
from dicom_node.planning.spec import Model


@dataclass(frozen=True)
class ShadowRun:
    """A row of the `shadow_runs` table, whose columns `formats/` explains."""

    digest: str
    model: Model
    segs: list[str]
    doubtful: bool
    note: str

    @property
    def remark(self) -> str:
        """A sentence on the shadow's doubt or failure. It is empty if there was neither."""
        said = "; ".join(filter(None, ["it doubted the images" * self.doubtful, self.note]))
        return said and f"the shadow {self.model}: {said}"


@dataclass(frozen=True)
class Shadows:
    _db: Database
    _jobs: Jobs
    _agreements: Agreements

    def next_due(self) -> Job | None:
        """A job that waits for its shadow, once no job at all waits for a worker."""
        due = self._jobs.where("id = (SELECT min(id) FROM jobs WHERE shadow IS NOT NULL)")
        return due[0] if due and due[0].state not in WORKING and not self.must_wait() else None

    def must_wait(self) -> bool:
        sql = "SELECT 1 FROM jobs WHERE state IN ('queued', 'running') LIMIT 1"
        return bool(self._db.value(sql))

    def clear_due(self, job: Job) -> None:
        """Note that a job no longer waits for its shadow model."""
        sql = "UPDATE jobs SET shadow = NULL WHERE id = ? AND shadow = ?"
        self._db.run(sql, job.id, job.shadow)

    def enter(self, job: Job, model: Model, digest: str, answer: ShadowAnswer) -> None:
        with self._db.transaction():
            self.clear_due(job)
            self._db.run(
                "REPLACE INTO shadow_runs VALUES (?, ?, ?, ?, ?, ?, ?)",
                *(job.id, digest, model.name, model.version, json.dumps(answer.segs)),
                *(answer.doubtful, printable(answer.note)),
            )
            self._agreements.enter(job, Comparison(model, True, None, list(answer.agreements)))
            self._jobs.compare_again(job.study_uid)

    def of(self, job_id: int) -> list[ShadowRun]:
        return [
            ShadowRun(digest, Model(name=name, version=version), json.loads(segs), *rest)
            for _, digest, name, version, segs, *rest in self._db.run(
                "SELECT * FROM shadow_runs WHERE job_id = ? ORDER BY rowid", job_id
            )
        ]
