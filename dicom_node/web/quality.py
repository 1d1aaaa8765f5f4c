"""The ledger's figures on one model, in the rows and columns that the Models page shows."""

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from dicom_node.ledger import Ledger
from dicom_node.ledger.quality import Group, Periods, Scores, ShadowRuns, Sums, Verdicts
from dicom_node.planning.spec import Model

WEEKS, SCANNERS_SHOWN, APART_SHOWN = 12, 30, 8

Key = TypeVar("Key", bound=Hashable)
Figure = TypeVar("Figure", bound=Sums)


class Version(NamedTuple):
    """Its results as a shadow are kept apart from those that were sent."""

    version: str
    is_shadow: bool


@dataclass(frozen=True)
class Trend(Generic[Figure]):
    """One scanner's figures, a week at a time, the oldest first."""

    scanner: str
    weeks: list[Figure | None]
    total: Figure


@dataclass(frozen=True)
class Shadow:
    """How one version differs from the live model that it ran beside."""

    version: str
    runs: ShadowRuns
    segments: dict[tuple[str, str], Scores]
    furthest: list[tuple[int, str, float]]


@dataclass(frozen=True)
class ModelFigures:
    """All the figures of one model. Segments are keyed by their label and unit."""

    verdicts: dict[Version, Verdicts]
    agreement: dict[Version, dict[tuple[str, str], Scores]]
    verdict_trends: dict[Version, list[Trend[Verdicts]]]
    agreement_trends: dict[Version, list[Trend[Scores]]]
    shadows: list[Shadow]


class Figures:
    """The figures of all the models, which are read from the ledger at once."""

    def __init__(self, ledger: Ledger, *, since: float) -> None:
        self._quality = quality = ledger.quality
        weeks = Periods(since, 7 * 86400)
        self._verdicts, self._weekly_verdicts = quality.verdicts(), quality.verdicts(weeks)
        self._agreement = quality.scores("correction")
        self._weekly_agreement = quality.scores("correction", weeks)
        self._differences, self._runs = quality.scores("live"), quality.shadow_runs()

    def of(self, names: Collection[str]) -> ModelFigures:
        """`names` are the model's own and its routes' words for it, which older jobs go by."""

        def own(figures: Mapping[Group, Figure]) -> dict[Version, dict[Group, Figure]]:
            found: dict[Version, dict[Group, Figure]] = {}
            for group, figure in figures.items():
                if group.name in names:
                    found.setdefault(Version(group.version, group.is_shadow), {})[group] = figure
            return dict(sorted(found.items()))

        differences = own(self._differences)
        return ModelFigures(
            {key: Verdicts.total(each.values()) for key, each in own(self._verdicts).items()},
            {key: _by_segment(each) for key, each in own(self._agreement).items()},
            {key: _trends(each) for key, each in own(self._weekly_verdicts).items()},
            {key: _trends(each) for key, each in own(self._weekly_agreement).items()},
            [
                self._shadow(model, runs, differences.get(Version(model.version, True), {}))
                for model, runs in self._runs.items()
                if model.name in names
            ],
        )

    def _shadow(self, model: Model, runs: ShadowRuns, scores: Mapping[Group, Scores]) -> Shadow:
        furthest = self._quality.furthest_apart(model, limit=APART_SHOWN)
        return Shadow(model.version, runs, _by_segment(scores), furthest)


def summed(figures: Mapping[Group, Figure], key: Callable[[Group], Key]) -> dict[Key, Figure]:
    parts: dict[Key, list[Figure]] = {}
    for group, figure in figures.items():
        parts.setdefault(key(group), []).append(figure)
    return {each: own[0].total(own) for each, own in parts.items()}


def _by_segment(scores: Mapping[Group, Scores]) -> dict[tuple[str, str], Scores]:
    return summed(scores, lambda group: (group.segment, group.unit))


def _trends(figures: Mapping[Group, Figure]) -> list[Trend[Figure]]:
    """Return the weekly figures of each scanner, the busiest scanner first."""
    weekly = summed(figures, lambda group: (group.scanner, group.period))
    totals = summed(figures, lambda group: group.scanner)
    return [
        Trend(scanner, [weekly.get((scanner, week)) for week in range(WEEKS)], totals[scanner])
        for scanner in sorted(totals, key=lambda scanner: -totals[scanner].count)
    ]
