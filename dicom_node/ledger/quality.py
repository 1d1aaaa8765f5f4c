"""How each version of a model fares, by scanner and over time. Nothing here writes."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from typing import Literal, NamedTuple, Self

from dicom_node.ledger.database import Database
from dicom_node.planning.spec import Model

Against = Literal["correction", "live"]


@dataclass(frozen=True)
class Sums:
    """Figures that are summed over `count` results or comparisons."""

    count: int = 0

    @classmethod
    def total(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(sum, zip(*map(astuple, parts), strict=True)))


@dataclass(frozen=True)
class Verdicts(Sums):
    """Of the results that a model made, how many it doubted, and what became of them."""

    doubtful: int = 0
    released: int = 0
    discarded: int = 0
    held: int = 0  # ever, and for any cause; counted only by period


@dataclass(frozen=True)
class Scores(Sums):
    """Sums over comparisons of one segment. `scored` leaves out those of two empty masks."""

    scored: int = 0
    dice: float = 0
    difference: float = 0
    absolute_difference: float = 0


class Group(NamedTuple):
    """What a figure is counted for. Periods count from 0, and a total has only period 0."""

    name: str
    version: str
    scanner: str
    period: int
    is_shadow: bool = False
    segment: str = ""
    unit: str = ""


class Periods(NamedTuple):
    since: float
    seconds: float


@dataclass(frozen=True)
class ShadowRuns(Sums):
    doubtful: int = 0
    troubled: int = 0  # those that failed, or could not be compared


class Quality:
    """The queries for those figures. Each reads one covering index, in the order of its groups."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def verdicts(self, periods: Periods | None = None) -> dict[Group, Verdicts]:
        """Count the verdicts by the period in which each job was made, or else in total."""
        period, recent, by_period = _clauses(periods)
        held = """sum(EXISTS (SELECT 1 FROM events INDEXED BY events_held
                              WHERE job_id = jobs.id AND action = 'held'))"""
        rows = self._db.run(
            f"""SELECT model_name, model_version, scanner, {period} AS period, count(*),
                       sum(doubtful), sum(verdict IS 'released'), sum(verdict IS 'discarded'),
                       {held if periods else 0}
                FROM jobs INDEXED BY jobs_drift WHERE doubtful IS NOT NULL {recent}
                GROUP BY model_name, model_version, scanner {by_period}""",
            *(periods or ()),
        )
        return {Group(*row[:4]): Verdicts(*row[4:]) for row in rows}

    def scores(self, against: Against, periods: Periods | None = None) -> dict[Group, Scores]:
        """Sum the comparisons. A difference is the model's size minus the size in the reference."""
        period, recent, by_period = _clauses(periods)
        rows = self._db.run(
            f"""SELECT model_name, model_version, scanner, {period} AS period, is_shadow, segment,
                       unit, count(*), count(dice), total(dice), total(size - reference_size),
                       total(abs(size - reference_size))
                FROM agreements INDEXED BY agreements_counted
                WHERE counts {recent} AND against = ?
                GROUP BY model_name, model_version, is_shadow, scanner, segment, unit
                {by_period}""",
            *(*(periods or ()), against),
        )
        return {Group(*row[:7]): Scores(*row[7:]) for row in rows}

    def shadow_runs(self) -> dict[Model, ShadowRuns]:
        rows = self._db.run(
            """SELECT model_name, model_version, count(*), sum(doubtful), sum(note != '')
               FROM shadow_runs GROUP BY model_name, model_version"""
        )
        return {Model(name=row[0], version=row[1]): ShadowRuns(*row[2:]) for row in rows}

    def furthest_apart(self, shadow: Model, *, limit: int) -> list[tuple[int, str, float]]:
        """Return the job, segment and Dice where a shadow agreed least with the live model."""
        rows = self._db.run(
            """SELECT job_id, segment, dice FROM agreements INDEXED BY agreements_counted
               WHERE counts AND against = 'live' AND model_name = ? AND model_version = ?
               AND dice < 100 ORDER BY dice LIMIT ?""",
            *(shadow.name, shadow.version, limit),
        )
        return list(map(tuple, rows))


def _clauses(periods: Periods | None) -> tuple[str, str, str]:
    """SQL for a row's period, for keeping to the periods, and for grouping by them."""
    if periods is None:
        return "0", "", ""
    return "CAST((created - ?1) / ?2 AS INTEGER)", "AND created >= ?1", ", period"
