"""Choose the kind of fusion, the filter of components and the margins, from the folds' records."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.brain.accuracy import POOR
from benchmarks.brain.folds import CONSTANT, KINDS, read_records
from benchmarks.brain.sets import RECIPE
from segmentation.plans import ComponentFilter
from training.recipe import read_settings

FILTERS = {
    "least_ml": (0.3, 1, 2),
    "least_chance": (0.6, 0.65, 0.7, 0.75, 0.8),
    "large_ml": (8, 15, 30, 60),
    "least_segment_ml": (0, 0.1, 0.3),
}
CERTAINTIES = (0.5, 0.6, 0.65, 0.7, 0.75, 0.8)
DOUBTFUL_ML = (0.5, 1, 2, 3, 5)
UNKNOWNS = (0.3, 0.5, 0.7)
PROBABILITIES = (0.01, 0.02, 0.05, 0.1)


def selection(out: Path) -> Iterator[str]:
    settings = read_settings(RECIPE)
    rules = ComponentFilter(**settings["pieces"])
    for kind in KINDS:
        yield f"Fusion by {kind}, out of fold:"
        rows = _rows(read_records(out, kind), rules)
        for row, scores in rows.items():
            means = " / ".join(f"{mean:.1f}" for mean in np.mean(scores, axis=0))
            yield f"| {row} | {len(scores)} | {means} |"
        yield f"Mean of the figures with a tumour: {_merit(rows, tumours_only=True):.1f}"
    records = read_records(out, settings["architecture"]["fusion"]["kind"])
    filters = [
        ComponentFilter(**dict(zip(FILTERS, v, strict=True))) for v in product(*FILTERS.values())
    ]
    merits = {each: _merit(_rows(records, each)) for each in filters}
    for each in sorted(merits, key=merits.__getitem__, reverse=True)[:5]:
        yield f"{merits[each]:.2f} with {each.model_dump(include=set(FILTERS))}"
    yield from _margins([record for record in records if record["row"] != CONSTANT], rules)


def _kept_components(record: dict, rules: ComponentFilter) -> list[dict]:
    return [c for c in record["components"] if rules.keeps(c["ml"][0], c["probability"])]


def _kept(record: dict, rules: ComponentFilter) -> tuple[np.ndarray, np.ndarray]:
    """For each segment, the millilitres that the filter keeps, and those of them that are right."""
    kept = [(each["ml"], each["hit_ml"]) for each in _kept_components(record, rules)]
    ml, hit = np.sum([*kept, np.zeros((2, 3))], axis=0)
    return ml * (ml >= rules.least_segment_ml), hit * (ml >= rules.least_segment_ml)


def _certainty(record: dict, rules: ComponentFilter) -> float:
    """The certainty after the filter, as it is served, from the one that was recorded before it."""
    (ml, mass), (kept_ml, kept_mass) = (
        np.sum([(c["ml"][0], c["ml"][0] * c["probability"]) for c in components], axis=0)
        for components in (record["components"], _kept_components(record, rules))
    )
    elsewhere = 2 * mass / max(record["certainty"], 1e-3) - ml - mass
    return float(2 * kept_mass / (kept_ml + kept_mass + elsewhere))


def _dice(record: dict, rules: ComponentFilter) -> np.ndarray:
    """Of the scored segments. A head with no tumour scores 100 if nothing is found, and else 0."""
    ml, hit = _kept(record, rules)
    total = ml + record["truth_ml"]
    scores = np.where(total > 0, 200 * hit / np.maximum(total, 1e-9), 100)[record["scored"]]
    return scores[:1] if record["set"] == "heads-no-tumour" else scores


def _rows(records: list[dict], rules: ComponentFilter) -> dict[str, list[np.ndarray]]:
    rows = defaultdict(list)
    for record in records:
        row = "any" if record["set"] == "heads-no-tumour" else record["row"]
        rows[f"{record['set']}, {row}"].append(_dice(record, rules))
    return dict(sorted(rows.items()))


def _merit(rows: dict[str, list[np.ndarray]], *, tumours_only: bool = False) -> float:
    left_out = (CONSTANT, "no-tumour") if tumours_only else (CONSTANT,)
    means = [np.mean(rows[row], 0) for row in rows if not any(word in row for word in left_out)]
    return float(np.concatenate(means).mean())


def _margins(records: list[dict], rules: ComponentFilter) -> Iterator[str]:
    marked = [record for record in records if _kept(record, rules)[0].any()]
    poor = np.array([_dice(record, rules)[0] < POOR for record in marked])
    certainty = np.array([_certainty(record, rules) for record in marked])
    for limit in CERTAINTIES:
        held = certainty < limit
        yield (
            f"least_certainty {limit} holds {held[poor].sum()} of {poor.sum()} results under "
            f"{POOR}, and {held[~poor].sum()} of the other {(~poor).sum()}"
        )
    empty = [record for record in records if not _kept(record, rules)[0].any()]
    missed = np.array([any(record["truth_ml"]) for record in empty])
    dropped = np.array([sum(each["ml"][0] for each in record["components"]) for record in empty])
    for limit in DOUBTFUL_ML:
        held = dropped >= limit
        yield (
            f"doubtful_ml {limit} holds {held[missed].sum()} of {missed.sum()} missed tumours, "
            f"and {held[~missed].sum()} of the other {(~missed).sum()} empty results"
        )
    series = [
        (own, np.array(probabilities))
        for record in records
        if record["row"] == "all"
        for own, probabilities in zip(record["inputs"], record["probabilities"], strict=True)
    ]
    yield f"Codes that match: {sum(p[:-1].argmax() == own for own, p in series)} of {len(series)}"
    for limit in UNKNOWNS:
        yield f"greatest_unknown {limit} holds {sum(p[-1] > limit for _, p in series)} series"
    for limit in PROBABILITIES:
        wrong = [q < limit for own, p in series for at, q in enumerate(p[:-1]) if at != own]
        yield (
            f"least_probability {limit} holds {sum(p[own] < limit for own, p in series)} series, "
            f"and would hold {np.mean(wrong):.0%} under a wrong name"
        )
