"""Attempts: a queued job's turns with a worker.

A job waits under one attempt number until a worker claims it. Each method ignores a job that
has moved on since it was read, so a late or repeated report changes nothing.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from dicom_node.ledger.database import Database
from dicom_node.ledger.jobs import Job, Jobs
from dicom_node.ledger.results import Results
from dicom_node.ledger.states import State
from dicom_node.planning.outcome import Outcome

WINDOW = 16  # jobs per model that are with the broker at once
LONGEST_PAUSE = 60  # seconds before a refused job is offered again
QUEUE = "jobs INDEXED BY jobs_queue WHERE state = 'queued'"
DUE = "(not_before <= ? OR not_before > ?)"  # past the longest pause, the clock has gone back


class Attempts:
    def __init__(self, db: Database, jobs: Jobs, results: Results) -> None:
        self._db = db
        self._jobs = jobs
        self._results = results

    def next_up(self) -> list[Job]:
        """The queued jobs that workers should be offered now.

        Backfill goes one job at a time, and only while no live job waits or runs.
        """
        now = self._db.now()
        live = [
            Job(**row)
            for model in self._awaited_models()
            for row in self._db.run(
                f"""SELECT * FROM {QUEUE} AND model = ? AND backfill = 0 AND {DUE}
                    ORDER BY id LIMIT {WINDOW}""",
                *(model, now, now + LONGEST_PAUSE),
            )
        ]
        if live or self.running():
            return live
        return self._jobs.where(
            f"state = 'queued' AND {DUE} ORDER BY id LIMIT 1", now, now + LONGEST_PAUSE
        )

    def running(self) -> list[Job]:
        return self._jobs.where("state = 'running'")

    def stalled_since(self) -> float | None:
        """Return since when queued jobs have waited with no worker taking any, or else None."""
        oldest = self._db.value("SELECT min(updated) FROM jobs WHERE state = 'queued'")
        if oldest is None or self.running():
            return None
        last = self._db.value(  # the latest change to the job that was taken last
            """SELECT updated FROM jobs
               WHERE id = (SELECT job_id FROM attempts ORDER BY rowid DESC LIMIT 1)"""
        )
        return max(oldest, last or 0)

    def is_a_model_unserved(self, since: float) -> bool:
        """Whether some model's live jobs have waited since before `since`, with none taken."""
        return bool(
            self._db.value(
                """SELECT 1 FROM (SELECT DISTINCT model FROM jobs
                                  WHERE state = 'queued' AND NOT backfill AND updated < ?1) AS waits
                   WHERE NOT EXISTS (SELECT 1 FROM attempts JOIN jobs ON jobs.id = job_id
                                     WHERE jobs.model = waits.model AND started >= ?1)""",
                since,
            )
        )

    def start(self, job: Job, worker: str) -> None:
        with self._still(job, State.QUEUED) as current:
            if current:
                now = self._db.now()
                self._db.insert(
                    "attempts", job_id=job.id, number=job.attempt, worker=worker, started=now
                )
                self._jobs.move(current, State.RUNNING, f"attempt {job.attempt} on {worker}")

    def finish(self, job: Job, outcome: Outcome) -> None:
        with self._still(job, State.RUNNING) as current:
            if current:
                self._results.enter(current, outcome)

    def fail(self, job: Job, reason: str) -> None:
        """Fail a job whose input is at fault, so that another attempt would end the same way."""
        with self._still(job, State.RUNNING) as current:
            if current:
                self._jobs.move(current, State.FAILED, reason)

    def lose(self, job: Job, reason: str, *, allowed: int) -> None:
        """Queue a job again after its worker died or hung, or fail it after `allowed` times."""
        with self._still(job, State.RUNNING) as current:
            if current and (losses := current.losses + 1) < allowed:
                self._jobs.move(
                    current, State.QUEUED, reason, attempt=job.attempt + 1, losses=losses
                )
            elif current:
                self._jobs.move(current, State.FAILED, f"gave up after {losses} attempts: {reason}")

    def refuse(self, job: Job, reason: str) -> None:
        """Queue a job again after a pause, because its worker was at fault and the job was not."""
        with self._still(job, State.QUEUED, State.RUNNING) as current:
            if not current:
                return
            self._db.run(  # a refusal is not progress
                "DELETE FROM attempts WHERE job_id = ? AND number = ?", job.id, job.attempt
            )
            self._db.run(
                "UPDATE jobs SET attempt = attempt + 1, not_before = ? WHERE id = ?",
                *(self._db.now() + min(job.attempt, LONGEST_PAUSE), job.id),
            )
            if current.reason != reason:
                self._jobs.move(current, State.QUEUED, reason)

    def _awaited_models(self) -> Iterator[str]:
        """Yield each model that has queued jobs.

        It takes one index look-up for each, where DISTINCT would walk the whole queue.
        """
        model = ""
        while model := self._db.value(f"SELECT min(model) FROM {QUEUE} AND model > ?", model):
            yield model

    @contextmanager
    def _still(self, job: Job, *states: State) -> Iterator[Job | None]:
        """In a transaction, yield the job if it is still in one of `states` at this attempt."""
        with self._db.transaction():
            found = self._jobs.where("id = ? AND attempt = ?", job.id, job.attempt)
            yield next((current for current in found if current.state in states), None)
