"""Each model's figures for Prometheus, by version and scanner."""

from collections import Counter
from collections.abc import Iterator, Mapping

from prometheus_client.core import GaugeMetricFamily, Metric, SummaryMetricFamily

from dicom_node.ledger import Ledger
from dicom_node.ledger.quality import Against, Group
from dicom_node.web.quality import SCANNERS_SHOWN, Figure, summed

LABELS = ["model", "version", "scanner"]
VERDICTS = {
    "count": ("results", "Results that a model has made."),
    "doubtful": ("results_doubted", "Results that their model doubted."),
    "released": ("results_released", "Results that a person released."),
    "discarded": ("results_discarded", "Results that a person discarded."),
}
COMPARISONS: dict[Against, tuple[str, str]] = {
    "correction": ("correction", "a person's correction"),
    "live": ("shadow", "the live model, for a shadow"),
}


def model_metrics(ledger: Ledger, *, hidden: set[str]) -> Iterator[Metric]:
    """Senders name scanners, so all but the busiest are "other", as are the names in `hidden`."""
    verdicts, jobs = ledger.quality.verdicts(), Counter[str]()
    for group, figure in verdicts.items():
        jobs[group.scanner] += figure.count
    named = {scanner for scanner, _ in jobs.most_common(SCANNERS_SHOWN)} - hidden

    def bounded(figures: Mapping[Group, Figure]) -> dict[Group, Figure]:
        return summed(figures, lambda g: g if g.scanner in named else g._replace(scanner="other"))

    totals = bounded(verdicts)
    for field, (name, meaning) in VERDICTS.items():
        gauge = GaugeMetricFamily(f"dicom_node_{name}", meaning, labels=LABELS)
        for group, figure in totals.items():
            gauge.add_metric([group.name, group.version, group.scanner], getattr(figure, field))
        yield gauge
    for against, (name, other) in COMPARISONS.items():
        dice, difference = (
            SummaryMetricFamily(f"dicom_node_{name}_{what}", meaning, labels=[*LABELS, *more])
            for what, meaning, more in (
                ("dice", f"Dice, 0 to 100, against {other}.", ["role", "segment"]),
                (
                    "volume_difference",
                    f"The absolute difference in size from {other}.",
                    ["role", "segment", "unit"],
                ),
            )
        )
        for group, scores in bounded(ledger.quality.scores(against)).items():
            role = "shadow" if group.is_shadow else "live"
            labels = [group.name, group.version, group.scanner, role, group.segment]
            dice.add_metric(labels, scores.scored, scores.dice)
            difference.add_metric([*labels, group.unit], scores.count, scores.absolute_difference)
        yield from (dice, difference)
