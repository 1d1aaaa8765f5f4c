"""Whether a fine-tuned model does better than its parent on cases that it was not trained on."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from training.data.cases import Case
from training.evaluate import Result, mean_dice

FEWEST_PATIENTS = 5
CONFIDENCE = 0.95


def comparison(
    cases: Sequence[Case], parents: Sequence[Result], own: Sequence[Result], *, seen: int = 0
) -> str:
    """A Markdown table of both models' mean Dice, and a verdict in plain words.

    Args:
        seen: How many of the cases have the names of ones that the parent was trained on.
    """
    if not cases:
        return "No case was held out, so there are too few to tell whether it beats its parent."
    before, after = mean_dice(parents), mean_dice(own)
    held = [sum(bool(result.doubt) for result in results) for results in (parents, own)]
    width = max(map(len, [*after, "Cases doubted"])) + len("Dice ")
    rows = [
        ("Held-out cases", "Parent", "New"),
        *((f"Dice {k}", f"{before[k]:.1f}", f"{after[k]:.1f}") for k in after),
        ("Cases doubted", *map(str, held)),
    ]
    heading, *body = (f"| {name:{width}} | {old:>6} | {new:>6} |" for name, old, new in rows)
    rule = f"|{'-' * (width + 2)}|-------:|-------:|"
    gains: dict[str, list[float]] = {}
    for case, old, new in zip(cases, parents, own, strict=True):
        gains.setdefault(case.patient, []).append(new.mean - old.mean)
    words = verdict([float(np.mean(each)) for each in gains.values()])
    if seen:
        words += f" The parent was trained on cases with the names of {seen} of these."
    return "\n".join([heading, rule, *body, "", words])


def verdict(gains: Sequence[float]) -> str:
    """Say which model is better, by Student's interval for the patients' mean change in Dice."""
    count, mean = len(gains), float(np.mean(gains))
    if count < FEWEST_PATIENTS:
        return (
            f"{count} held-out patient{' is' if count == 1 else 's are'} too few to tell which "
            f"model is better: that takes {FEWEST_PATIENTS} at least."
        )
    margin = stats.t.ppf((1 + CONFIDENCE) / 2, count - 1) * stats.sem(gains)
    change = (
        f"mean Dice changes by {mean:+.1f} ({CONFIDENCE:.0%} interval {mean - margin:+.1f} to "
        f"{mean + margin:+.1f})"
    )
    if abs(mean) <= margin:
        return f"{count} held-out patients are too few to tell the two apart: {change}."
    word = "better" if mean > 0 else "worse"
    return f"The new model is {word} than its parent on {count} held-out patients: {change}."
