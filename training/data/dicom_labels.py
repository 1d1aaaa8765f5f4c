"""Which SEGs of a stack are its labels, and what they say of each segment."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from highdicom.color import CIELabColor

from dicom_node.reader.segmentations import DescribedSegment, Segmentation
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
        unreviewed: The labels of the node's other label maps, which nobody has corrected.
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
    segs: Sequence[Segmentation], corrected: Collection[str], approved: Collection[str]
) -> Truth | None:
    """None if there is only the node's own output, which is no truth unless it is ``approved``.

    A newer SEG replaces the whole of any older one with which it shares a segment, so a segment
    that it lacks was deleted.

    Args:
        corrected: The UIDs of SEGs that are known to be a person's, whatever they look like.
    """
    authors = {
        seg: "person" if seg.instance.sop_uid in corrected else seg.author(segs) for seg in segs
    }
    own = [seg for seg in segs if authors[seg] == "node"]
    made = [seg for seg in segs if seg not in own]
    usable = made or [seg for seg in own if seg.instance.sop_uid in approved]
    chosen, taken = [], set[str]()
    for seg in sorted(usable, key=lambda seg: (authors[seg] == "person", seg.created))[::-1]:
        if taken.isdisjoint(_labels(seg)):
            chosen.append(seg)
        taken |= _labels(seg)
    unreviewed = {
        label
        for seg in own
        if seg.instance.header.text("SegmentationType") == "LABELMAP"
        and taken.isdisjoint(_labels(seg))
        for label in _labels(seg)
    }
    return Truth(chosen, not made, unreviewed) if chosen else None


def described(segs: Sequence[Segmentation]) -> list[Settings]:
    """The segments of a data set that has these SEGs, as a recipe would give them."""
    by_label = {each.label: each for seg in segs for each in seg.segments}
    return [_settings(value, each) for value, each in enumerate(by_label.values(), start=1)]


def numbered(
    segs: Sequence[Segmentation], labels: Sequence[str], model: Sequence[Segment]
) -> dict[Segmentation, Numbers]:
    """Where each SEG has the segments of these labels, which may be a ``model``'s.

    A data set that marks just one thing, under any name, marks the segment of a model of one.
    """
    is_lone = len(model) == len({label for seg in segs for label in _labels(seg)}) == 1
    if model and not is_lone:
        return {seg: seg.matched(model) for seg in segs}
    return {
        seg: [
            [each.number for each in seg.segments if is_lone or each.label == label]
            for label in labels
        ]
        for seg in segs
    }


def _labels(seg: Segmentation) -> set[str]:
    return {each.label for each in seg.segments}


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
