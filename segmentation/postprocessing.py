"""Hold a network's logits to what its manifest says of segments and connected components."""

from collections.abc import Sequence
from itertools import permutations
from math import prod

import numpy as np
from scipy import ndimage, special

from segmentation.manifest import Manifest, Segment
from segmentation.plans import ComponentFilter

DROPPED = -4.0


def clean(logits: np.ndarray, manifest: Manifest) -> bool:
    """Change (segments, *space) in place. True if that leaves nothing of a sizeable finding."""
    nested(logits, manifest.segments)
    rules, settings = manifest.unet.pieces, manifest.unet.preprocessing
    if not rules or settings.kind != "volume":
        return False
    ml = np.count_nonzero(logits.max(axis=0) > 0) * prod(settings.spacing) / 1000
    filter_components(logits, rules, settings.spacing)
    return bool(logits.max() <= 0 and ml >= rules.doubtful_ml)


def contested(logits: np.ndarray) -> np.ndarray:
    """Lower each logit to its lead over the others, so that one at most stays above 0."""
    if len(logits) == 1:
        return logits
    second, first = np.partition(logits, -2, axis=0)[-2:]
    return logits - np.maximum(np.where(logits == first, second, first), 0)


def nested(values: np.ndarray, segments: Sequence[Segment]) -> np.ndarray:
    """(segments, *space), with a segment that is part of another by its labels kept within it."""
    for inner, outer in nesting(segments):
        np.minimum(values[inner], values[outer], out=values[inner])
    return values


def nesting(segments: Sequence[Segment]) -> list[tuple[int, int]]:
    """The numbers of each inner and outer segment, where one's label values are the other's too."""
    return [
        (inner, outer)
        for (inner, part), (outer, whole) in permutations(enumerate(segments), 2)
        if part.values and set(part.values) < set(whole.values)
    ]


def filter_components(
    values: np.ndarray, rules: ComponentFilter, spacing: Sequence[float]
) -> np.ndarray:
    """(segments, z, y, x) without the components of their union that the rules drop."""
    union = values.max(axis=0)
    found = union > 0
    labels, count = ndimage.label(found)
    if not count:
        return values
    numbers = labels[found] - 1
    sizes = np.bincount(numbers)
    probabilities = np.bincount(numbers, special.expit(union[found])) / sizes
    ml = sizes * prod(spacing) / 1000
    kept = np.array(list(map(rules.keeps, ml, probabilities)))
    if rules.solid:
        kept &= np.arange(count) == sizes.argmax()
    found[found] = kept[numbers]
    values[:, (union > 0) & ~found] = DROPPED
    if rules.solid:
        values[0, ndimage.binary_fill_holes(found) & ~found] = -DROPPED
    for segment in values:
        if np.count_nonzero(segment > 0) * prod(spacing) / 1000 < rules.least_segment_ml:
            segment[segment > 0] = DROPPED
    return values
