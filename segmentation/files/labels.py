"""Masks as label files, and telling such a file from an image."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from segmentation.manifest import Segment
from segmentation.segmenter import Image
from segmentation.volume import Volume

MOST_LABELS = 128


@dataclass(frozen=True, eq=False)
class LabelMap:
    """Integers on the masks' grid, and by its label the values that make up each segment."""

    labels: np.ndarray
    values: dict[str, tuple[int, ...]]


def label_maps(
    segments: Sequence[Segment], masks: Sequence[np.ndarray], *, alone: int = 1
) -> Iterator[LabelMap]:
    """One for all the segments if it can hold them, and otherwise one for each.

    It has the values that the model was trained from, so it can be corrected and trained on.

    Args:
        alone: The value of a segment that has a map to itself, and was trained from no value.
    """
    values = [segment.values or (number,) for number, segment in enumerate(segments, 1)]
    if len(segments) == 1 and not segments[0].values:
        values = [(alone,)]
    labels = np.zeros(masks[0].shape, np.min_scalar_type(max(map(max, values))))
    for at in sorted(range(len(masks)), key=lambda at: -len(values[at])):
        inner = (other for other in values if set(other) < set(values[at]))
        labels[masks[at]] = min(set(values[at]).difference(*inner) or values[at])
    if all(map(np.array_equal, masks, (np.isin(labels, each) for each in values))):
        yield LabelMap(labels, dict(zip((each.label for each in segments), values, strict=True)))
    else:
        for segment, mask in zip(segments, masks, strict=True):
            yield from label_maps([segment], [mask], alone=alone)


def has_few_values(image: Image) -> bool:
    """Whether it could be a label map."""
    values = image.voxels if isinstance(image, Volume) else image
    return len(np.unique(values[values != 0])) <= MOST_LABELS
