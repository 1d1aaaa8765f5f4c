"""Which SEGs of a stack are its labels, and what they say of each segment."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from highdicom.color import CIELabColor

from dicom_node.reader.segmentations import DescribedSegment, Segmentation, spelling
from dicom_node.reader.stack import Stack
from segmentation.manifest import Segment
from training.recipe import Settings

Numbers = list[list[int]]
"""For each of a data set's segments, the numbers that it has in one SEG."""


@dataclass(frozen=True)
class Truth:
    """The SEGs that count for a stack.

    Attributes:
        segs: The newest first. No two have a segment of the same label.
        is_approved: Whether they are the node's own result, which a reviewer released.
        unreviewed: The spellings of the labels in the node's label maps that nobody corrected.
    """

    segs: list[Segmentation]
    is_approved: bool
    unreviewed: set[str]

    def layers(self, stack: Stack, numbers: Sequence[Numbers]) -> np.ndarray:
        """(segments, *space), where each layer marks its segment with its number from 1."""
        drawn = (seg.masks(stack.frames, own) for seg, own in zip(self.segs, numbers, strict=True))
        masks = np.any(list(drawn), axis=0)
        values = np.arange(1, len(masks) + 1, dtype=np.min_scalar_type(len(masks)))
        layers = masks * values[:, None, None, None]
        return layers if stack.dimensions == 3 else layers[:, 0]


def truth_among(
    segs: Sequence[Segmentation],
    stack: Stack,
    model: Sequence[Segment],
    *,
    corrected: Collection[str],
    approved: Collection[str],
) -> Truth | None:
    """None if there is only the node's own output, which is no truth unless it is ``approved``.

    A newer SEG replaces the whole of any older one with which it shares a segment, so a segment
    that it lacks was deleted.

    Args:
        model: The segments of the model that the labels are for, if there is one.
        corrected: The UIDs of SEGs that are known to be a person's, whatever they look like.
    """
    authors = {
        seg: "person" if seg.instance.sop_uid in corrected else seg.author(segs, stack.frames)
        for seg in segs
    }
    own = [seg for seg in segs if authors[seg] == "node"]
    made = [seg for seg in segs if seg not in own]
    usable = made or [seg for seg in own if seg.instance.sop_uid in approved]
    chosen, taken = [], set[str]()
    for seg in sorted(usable, key=lambda seg: (authors[seg] == "person", seg.created))[::-1]:
        if taken.isdisjoint(_labels(seg, model)):
            chosen.append(seg)
        taken |= _labels(seg, model)
    unreviewed = {
        label
        for seg in own
        if seg.instance.header.text("SegmentationType") == "LABELMAP"
        and taken.isdisjoint(_labels(seg, model))
        for label in _labels(seg, model)
    }
    return Truth(chosen, not made, unreviewed) if chosen else None


def described(segs: Sequence[Segmentation]) -> list[Settings]:
    """The segments of a data set that has these SEGs, as a recipe would give them."""
    by_label = {spelling(each.label): each for seg in segs for each in seg.segments}
    return [_settings(value, each) for value, each in enumerate(by_label.values(), start=1)]


def numbered(seg: Segmentation, labels: Sequence[str], model: Sequence[Segment]) -> Numbers:
    """Where a SEG has the segments of these labels, which may be a ``model``'s."""
    if model:
        return seg.matched(model)
    return [
        [each.number for each in seg.segments if spelling(each.label) == spelling(label)]
        for label in labels
    ]


def _labels(seg: Segmentation, model: Sequence[Segment]) -> set[str]:
    """The spellings of its labels, and of those of the model's segments that it has."""
    matched = compress(model, seg.matched(model))
    return {spelling(each.label) for each in matched} | {spelling(s.label) for s in seg.segments}


def _settings(value: int, segment: DescribedSegment) -> Settings:
    settings: Settings = {"label": segment.label, "values": [value]}
    codes = {
        "category": "SegmentedPropertyCategoryCodeSequence",
        "type": "SegmentedPropertyTypeCodeSequence",
        "site": "AnatomicRegionSequence",
    }
    for key, keyword in codes.items():
        if all(parts := segment.code(keyword)):
            settings[key] = dict(zip(("value", "scheme", "meaning"), parts, strict=True))
    if len(colour := segment.item.numbers("RecommendedDisplayCIELabValue")) == 3:
        rgb = CIELabColor.from_dicom_value(list(map(int, colour))).to_rgb(clip=True)
        settings["colour"] = list(rgb)
    return settings
