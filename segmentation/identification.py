"""Which series of a study is which input, from what its header allows and its domain code says."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from segmentation.plans import StudyLimits
from segmentation.segmenter import Candidate, Doubt

PLAUSIBLE = 0.15  # the least probability with which a series fills an input on its code's word
CERTAIN = 0.8  # above this, the order of the candidates decides between two
NAMED = 10.0  # added where a header names one input, which then outweighs any code


@dataclass(frozen=True)
class Assignment:
    """The number of the candidate for each input, why the others have none, and any doubts."""

    inputs: dict[str, int]
    left_out: dict[int, str]
    doubts: tuple[Doubt, ...]


def assign(
    candidates: Sequence[Candidate],
    probabilities: np.ndarray,
    names: Sequence[str],
    limits: StudyLimits,
) -> Assignment:
    """Give each input one candidate at most, and fill one input at least.

    Args:
        probabilities: (candidates, inputs), from the domain codes. What a row lacks of 1 is the
            probability that the series is none of the inputs.
    """
    allowed = np.array([[name in (each.inputs or names) for name in names] for each in candidates])
    likely = (probabilities + 1e-9) * allowed
    unknown = 1 - probabilities.sum(axis=1) > limits.greatest_unknown
    # A series whose header says something is one of the inputs that it allows; others may be none.
    stated = np.array([[bool(each.inputs)] for each in candidates])
    posterior = np.where(
        stated, likely / likely.sum(axis=1, keepdims=True), likely * ~unknown[:, None]
    )
    # The inputs are shared out jointly, so two series that look alike are still told apart.
    named = allowed & (allowed.sum(axis=1, keepdims=True) == 1)
    scores = posterior.clip(max=CERTAIN) + NAMED * named - 1e-3 * np.arange(len(allowed))[:, None]
    scores *= posterior >= PLAUSIBLE
    rows, columns = linear_sum_assignment(scores.clip(0), maximize=True)
    pairs = sorted(zip(columns.tolist(), rows.tolist(), strict=True))
    inputs = {names[column]: row for column, row in pairs if scores[row, column] > 0}
    inputs = inputs or {names[likely[0].argmax()]: 0}

    def resemblance(row: int) -> str:
        best = probabilities[row].argmax()
        known = probabilities[row, best] > 1 - probabilities[row].sum() and not unknown[row]
        return f"looks like {names[best]}" if known else "looks inverted, or like no known sequence"

    doubts = tuple(
        Doubt("wrong-sequence", f"the series taken as {name} {resemblance(row)}")
        for name, row in inputs.items()
        if unknown[row] or likely[row].sum() < limits.least_probability
    )
    left_out = {
        row: f"another series is the better {names[likely[row].argmax()]}"
        if posterior[row].max() >= PLAUSIBLE
        else f"it {resemblance(row)}"
        for row in range(len(candidates))
        if row not in inputs.values()
    }
    return Assignment(inputs, left_out, doubts)
