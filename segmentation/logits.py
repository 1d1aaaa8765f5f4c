"""Hold a network's logits to what its manifest says of the segments and their connected pieces."""

from collections.abc import Sequence
from itertools import permutations
from math import prod

import numpy as np
from scipy import ndimage, special

from segmentation.manifest import Manifest, Pieces, Segment

DROPPED = -4.0


def clean(logits: np.ndarray, manifest: Manifest) -> bool:
    """Change (segments, *space) in place. True if that leaves nothing of a sizeable finding."""
    nested(logits, manifest.segments)
    pieces, settings = manifest.pieces, manifest.preprocessing
    if not pieces or settings.kind != "volume":
        return False
    ml = np.count_nonzero(logits.max(axis=0) > 0) * prod(settings.spacing) / 1000
    return bool(tidied(logits, pieces, settings.spacing).max() <= 0 and ml >= pieces.doubtful_ml)


def contested(logits: np.ndarray) -> np.ndarray:
    """Lower each logit to its lead over the others, so that one at most stays above 0."""
    if len(logits) == 1:
        return logits
    second, first = np.partition(logits, -2, axis=0)[-2:]
    return logits - np.maximum(np.where(logits == first, second, first), 0)


def nested(values: np.ndarray, segments: Sequence[Segment]) -> np.ndarray:
    """(segments, *space), with a segment that is part of another by its labels kept within it."""
    for (inner, part), (outer, whole) in permutations(enumerate(segments), 2):
        if part.values and set(part.values) < set(whole.values):
            np.minimum(values[inner], values[outer], out=values[inner])
    return values


def tidied(values: np.ndarray, pieces: Pieces, spacing: Sequence[float]) -> np.ndarray:
    """(segments, z, y, x) without the pieces of their union that ``pieces`` rules out."""
    union = values.max(axis=0)
    found = union > 0
    labels, count = ndimage.label(found)
    if not count:
        return values
    numbers = labels[found] - 1
    sizes = np.bincount(numbers)
    chances = np.bincount(numbers, special.expit(union[found])) / sizes
    ml = sizes * prod(spacing) / 1000
    kept = (ml >= pieces.least_ml) & ((chances >= pieces.least_chance) | (ml >= pieces.large_ml))
    if pieces.solid:
        kept &= np.arange(count) == sizes.argmax()
    found[found] = kept[numbers]
    values[:, (union > 0) & ~found] = DROPPED
    if pieces.solid:
        values[0, ndimage.binary_fill_holes(found) & ~found] = -DROPPED
    return values
