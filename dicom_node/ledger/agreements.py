"""How well each job's masks agree with people's corrections, and with shadow models."""

from collections.abc import Iterable
from dataclasses import dataclass

from dicom_node.ledger.database import Database
from dicom_node.ledger.jobs import Job
from dicom_node.planning.comparison import Agreement
from dicom_node.planning.spec import Model


@dataclass(frozen=True)
class Comparison:
    """One model's masks beside a correction, or beside the live model's if there is none."""

    model: Model
    is_shadow: bool
    correction_id: int | None
    segments: list[Agreement]

    @property
    def title(self) -> str:
        other = f"correction {self.correction_id}" if self.correction_id else "the live model"
        return f"{self.model}{', as a shadow,' * self.is_shadow} against {other}"

    def summary(self) -> dict[str, object]:
        """What `jobs show --json` and the API give."""
        return {
            "model": self.model.name,
            "model_version": self.model.version,
            "is_shadow": self.is_shadow,
            "correction_id": self.correction_id,
            "segments": [each.model_dump() for each in self.segments],
        }


class Agreements:
    def __init__(self, db: Database) -> None:
        self._db = db

    def enter(self, job: Job, comparison: Comparison) -> None:
        """Record a comparison, inside the caller's transaction.

        It replaces any earlier one of that model version with the same correction, or on the same
        job.
        """
        model, correction_id = comparison.model, comparison.correction_id
        version = model.name, model.version, comparison.is_shadow
        same = "correction_id = ?" if correction_id else "job_id = ? AND correction_id IS NULL"
        earlier = self._db.column(
            f"""DELETE FROM agreements WHERE {same}
                AND model_name = ? AND model_version = ? AND is_shadow = ? RETURNING job_id""",
            *(correction_id or job.id, *version),
        )
        for each in comparison.segments:
            self._db.insert(
                "agreements",
                job_id=job.id,
                correction_id=correction_id,
                against="correction" if correction_id else "live",
                is_shadow=comparison.is_shadow,
                model_name=model.name,
                model_version=model.version,
                scanner=job.scanner,
                created=job.created,
                **each.model_dump(),
            )
        self._count_the_newest({job.id, *earlier})

    def withdraw(self, correction_id: int) -> None:
        """Delete the comparisons with a correction, inside the caller's transaction."""
        sql = "DELETE FROM agreements WHERE correction_id = ? RETURNING job_id"
        self._count_the_newest(set(self._db.column(sql, correction_id)))

    def of(self, job_id: int) -> list[Comparison]:
        """Return the comparisons that count for a job, with those of the live model first."""
        found: dict[tuple[Model, bool, int | None], list[Agreement]] = {}
        sql = "SELECT * FROM agreements WHERE job_id = ? AND +counts ORDER BY is_shadow, rowid"
        for row in self._db.run(sql, job_id):
            model = Model(name=row["model_name"], version=row["model_version"])
            segments = found.setdefault((model, bool(row["is_shadow"]), row["correction_id"]), [])
            segments.append(Agreement(**{name: row[name] for name in Agreement.model_fields}))
        return [Comparison(*key, segments) for key, segments in found.items()]

    def _count_the_newest(self, job_ids: Iterable[int]) -> None:
        """Of several corrections of one segment, only the one that was made last counts."""
        for job_id in job_ids:
            self._db.run(
                """UPDATE agreements SET counts = (place = 1) FROM (
                       SELECT agreements.rowid AS own, row_number() OVER (
                           PARTITION BY model_name, model_version, is_shadow, segment
                           ORDER BY made DESC, correction_id DESC) AS place
                       FROM agreements JOIN corrections ON corrections.id = correction_id
                       WHERE agreements.job_id = ?)
                   WHERE agreements.rowid = own""",
                job_id,
            )
