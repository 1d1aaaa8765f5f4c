"""A DICOM Segmentation, whoever wrote it: its segments, its masks, and who made it."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from dicom_node.reader.errors import UnreadableError
from dicom_node.reader.files import read_pixel_element
from dicom_node.reader.frame import Frame, frames_of
from dicom_node.reader.header import Header
from dicom_node.reader.instance import OUR_MANUFACTURER, Instance
from dicom_node.reader.pixels import stored_frames
from dicom_node.reader.placement import Mark, placed, source_images
from segmentation.manifest import Segment

NONE_FOUND = " (none found)"  # the node's mark on an empty segment
DIGEST = "mask digest "
NAME_BASED_UUID = 5
TISSUE = {"85756007", "T-D0050"}  # the type that editors give a segment unless told otherwise
UNNAMED = re.compile(r"(segment(ation)?|label|roi)?\d*")

Author = Literal["node", "person", "software"]


@dataclass(frozen=True, eq=False)
class DescribedSegment:
    """One item of the Segment Sequence."""

    item: Header

    @property
    def number(self) -> int:
        return self.item.count("SegmentNumber")

    @property
    def label(self) -> str:
        written = self.item.text("SegmentLabel") or f"Segment {self.number}"
        return written.removesuffix(NONE_FOUND)

    def code(self, keyword: str) -> tuple[str, ...]:
        """The value, scheme and meaning in a code sequence; each is empty if it is missing."""
        parts = ("CodeValue", "CodingSchemeDesignator", "CodeMeaning")
        return tuple(_first_text(self.item, keyword, part) for part in parts)

    def algorithm(self, keyword: str) -> str:
        """An attribute of its Segmentation Algorithm Identification."""
        return _first_text(self.item, "SegmentationAlgorithmIdentificationSequence", keyword)


@dataclass(frozen=True, eq=False)
class Segmentation:
    """A SEG object. Whatever needs its pixels may raise UnreadableError."""

    instance: Instance

    @cached_property
    def segments(self) -> list[DescribedSegment]:
        """The SEG's segments, without the background of a label map."""
        header = self.instance.header
        every = map(DescribedSegment, header.items("SegmentSequence"))
        return [each for each in every if each.number not in (0, header.count("PixelPaddingValue"))]

    @cached_property
    def source_series(self) -> set[str]:
        """The UIDs of the series that it refers to."""
        series = self.instance.header.items("ReferencedSeriesSequence")
        return {each.text("SeriesInstanceUID") for each in series} - {""}

    @cached_property
    def source_instances(self) -> set[str]:
        """The UIDs of the images that it refers to, which may be only those that it marks."""
        header = self.instance.header
        listed = [
            *header.items("SourceImageSequence"),
            *(image for frame in self._frames for image in source_images(frame)),
            *(
                image
                for series in header.items("ReferencedSeriesSequence")
                for image in series.items("ReferencedInstanceSequence")
            ),
        ]
        return {image.text("ReferencedSOPInstanceUID") for image in listed} - {""}

    @property
    def created(self) -> tuple[str, ...]:
        """The SEG's dates and times, as a key that sorts the newest SEG last."""
        keywords = ("ContentDate", "ContentTime", "InstanceCreationDate", "InstanceCreationTime")
        return tuple(map(self.instance.header.text, keywords))

    def masks(self, frames: Sequence[Frame], numbers: Sequence[Iterable[int]]) -> np.ndarray:
        """bool (len(numbers), frames, rows, columns), on the frames of one stack.

        Args:
            numbers: For each mask, the segments that it joins. With none, it is empty.
        """
        masks = np.zeros((len(numbers), len(frames), *frames[0].instance.frame_shape[:2]), bool)
        for mask, own in zip(masks, map(set, numbers), strict=True):
            marks = [mark for number, mark in self._marks if number in own]
            for place, marked in placed(marks, self._frames, frames):
                mask[place] |= marked
        return masks

    def matched(self, segments: Sequence[Segment]) -> list[list[int]]:
        """For each of a model's segments, the numbers of those in this SEG that are the same.

        They are matched by label, then by the Tracking ID that survives renaming, and then by a
        type code that no other of the model's has. A lone segment that was never named is the
        segment of a model that has only one.
        """
        found: list[list[int]] = [[] for _ in segments]
        labels = [spelling(segment.label) for segment in segments]
        types = [(segment.type.value, segment.type.scheme) for segment in segments]
        rest = []
        for own in self.segments:
            names = (spelling(name) for name in (own.label, own.item.text("TrackingID")))
            if name := next((name for name in names if name in labels), None):
                found[labels.index(name)].append(own.number)
            else:
                rest.append(own)
        open_places = [place for place, numbers in enumerate(found) if not numbers]
        is_alone = len(segments) == len(self.segments) == 1
        for own in rest:
            code = own.code("SegmentedPropertyTypeCodeSequence")[:2]
            for place in open_places:
                is_coded = code == types[place] and types.count(code) == 1 and code[0] not in TISSUE
                if is_coded or (is_alone and UNNAMED.fullmatch(spelling(own.label))):
                    found[place].append(own.number)
        return found

    def author(self, others: Iterable["Segmentation"] = (), on: Sequence[Frame] = ()) -> Author:
        """Who made its masks: the node with no edit, a person, or other software on its own.

        An editor may keep any of the node's attributes and a PACS may change many, so the masks
        decide: by the node's original, or by the digest that the node writes. With neither, a
        SEG of the node's that shows no sign of a person is taken to be as the node wrote it.

        Args:
            others: Other SEGs of the same images, among which the node's original may be.
            on: The frames of those images. A copy that a viewer saved on a grid of its own, or
                under other labels, has the original's very pixels there, as no drawing would.
        """
        originals = [each for each in others if each is not self and each._is_original]
        if any(self._has_the_masks_of(each) for each in originals):
            return "node"
        if on and originals and self._is_a_copy(originals, on):
            return "node"
        if self._written_digests:
            return "node" if self.digest in self._written_digests else "person"
        models = {name for each in originals for name in each._said("SegmentAlgorithmName")}
        if not self.is_from_the_node and models.isdisjoint(self._said("SegmentAlgorithmName")):
            return "software" if self._is_automatic else "person"
        is_changed = any(
            each._said("TrackingUID") & self._said("TrackingUID") and each.digest != self.digest
            for each in originals
        )
        return "person" if is_changed or self._shows_an_editor else "node"

    @property
    def is_from_the_node(self) -> bool:
        """Whether it names the node as its equipment or its algorithm's source, edited or not."""
        sources = [each.algorithm("AlgorithmSource") for each in self.segments]
        return OUR_MANUFACTURER in (self.instance.header.text("Manufacturer"), *sources)

    @cached_property
    def digest(self) -> str:
        """What ``mask_digest`` gives for its masks."""
        labels = {each.number: each.item.text("TrackingID") or each.label for each in self.segments}
        return mask_digest((labels[at], mark.frame, mark.pixels) for at, mark in self._marks)

    def _has_the_masks_of(self, other: "Segmentation") -> bool:
        """Whether both mark something, and the same. Another's many segments are not decoded."""
        if len(self.segments) > len(other.segments):
            return False
        return bool(self._marks) and self.digest == other.digest

    def _is_a_copy(self, originals: Sequence["Segmentation"], frames: Sequence[Frame]) -> bool:
        """Whether it has the masks of one of them, or of all the label maps that they are."""

        def drawn(seg: Segmentation) -> set[bytes]:
            masks = (seg.masks(frames, [[each.number]]) for each in seg.segments)
            return {hashlib.sha256(np.packbits(mask).data).digest() for mask in masks if mask.any()}

        own, theirs = drawn(self), list(map(drawn, originals))
        return bool(own) and own in (*theirs, set().union(*theirs))

    def _said(self, keyword: str) -> set[str]:
        """The values that its segments give an attribute."""
        return {each.item.text(keyword) for each in self.segments} - {""}

    @property
    def _written_digests(self) -> set[str]:
        written = (each.algorithm("AlgorithmParameters") for each in self.segments)
        return {text for text in written if text.startswith(DIGEST)}

    @property
    def _is_automatic(self) -> bool:
        return self._said("SegmentAlgorithmType") == {"AUTOMATIC"}

    @property
    def _is_original(self) -> bool:
        """Whether it is unedited, and still has a UID as the node derives them: from a name."""
        number = self.instance.sop_uid.removeprefix("2.25.")
        is_derived = number.isdecimal() and int(number) >> 76 & 0xF == NAME_BASED_UUID
        return is_derived and self.is_from_the_node and self.author() == "node"

    @property
    def _shows_an_editor(self) -> bool:
        """Whether it departs from how the node writes, in a way that no PACS brings about.

        The node names no creator, dates the content as the series, and labels an empty segment.
        """
        text, marked = self.instance.header.text, {number for number, _ in self._marks}
        content, series = ((text(f"{of}Date"), text(f"{of}Time")) for of in ("Content", "Series"))
        is_anonymised = text("PatientIdentityRemoved") == "YES"  # and so has dummy values
        return (
            not self._is_automatic
            or text("Manufacturer") != OUR_MANUFACTURER
            or (not is_anonymised and bool(text("ContentCreatorName")))
            or (not is_anonymised and all(series) and content > series)
            or any(
                each.item.text("SegmentLabel").endswith(NONE_FOUND) == (each.number in marked)
                for each in self.segments
            )
        )

    @cached_property
    def _frames(self) -> list[Frame]:
        return frames_of(self.instance)

    @cached_property
    def _marks(self) -> list[tuple[int, Mark]]:
        """Each segment's number with each frame in which it marks something."""
        header, numbers = self.instance.header, [each.number for each in self.segments]
        if not numbers or self.instance.frame_shape[2] != 1:
            raise UnreadableError("the SEG describes no segments, or has colour pixels")
        is_label_map = header.text("SegmentationType") == "LABELMAP"
        is_fractional = header.text("SegmentationType") == "FRACTIONAL"
        half = (header.count("MaximumFractionalValue") or 255) / 2 if is_fractional else 0
        marks = []
        for pixels, frame in zip(_decoded(self.instance), self._frames, strict=True):
            if is_label_map:
                present = np.intersect1d(pixels, numbers).tolist()
                marks += [(number, Mark(frame, pixels, number)) for number in present]
            elif (marked := pixels > half).any():
                number = frame.holder("ReferencedSegmentNumber").count("ReferencedSegmentNumber")
                if number not in numbers:
                    raise UnreadableError("a frame of the SEG belongs to none of its segments")
                marks.append((number, Mark(frame, marked)))
        return marks


def mask_digest(marks: Iterable[tuple[str, Frame, np.ndarray]]) -> str:
    """The text that the node writes as Algorithm Parameters, by which any edit can be told.

    It is the same for any encoding and order of the frames, with or without the empty ones.

    Args:
        marks: A segment's Tracking ID or else label, a frame, and its bool (rows, columns) mask.
    """
    parts = []
    for label, frame, mask in marks:
        if mask.any():
            # The offset keeps the round numbers that scanners write away from a rounding's edge.
            place = [round(10 * mm + 0.0137) for mm in frame.plane.position] if frame.plane else []
            where = repr((label.strip(), place, mask.shape)).encode()
            parts.append(hashlib.sha256(where + np.packbits(mask).tobytes()).digest())
    return DIGEST + hashlib.sha256(b"".join(sorted(parts))).hexdigest()


def spelling(label: str) -> str:
    """A label without its case, its punctuation or the "u" of "tumour"."""
    return re.sub(r"[\W_]+", "", label.casefold()).replace("our", "or")


def _decoded(seg: Instance) -> Iterator[np.ndarray]:
    """Each frame's pixels. pydicom misreads a single frame of bits that begins within a byte."""
    rows, columns, _ = seg.frame_shape
    if seg.header.count("BitsAllocated") != 1 or seg.excess or seg.syntax.is_compressed:
        yield from stored_frames(seg, range(seg.frame_count))
        return
    size, length = rows * columns, -(-seg.frame_count * rows * columns // 8)
    stored = seg.has_pixels and read_pixel_element(seg.path, seg.header, pixel_bytes=length).value
    if not stored or not 0 < length <= len(stored):
        raise UnreadableError("the SEG's pixel data is missing or cut short")
    packed = np.frombuffer(stored, np.uint8)
    for start in range(0, seg.frame_count * size, size):
        bits = np.unpackbits(packed[start // 8 : (start + size) // 8 + 1], bitorder="little")
        yield bits[start % 8 :][:size].reshape(rows, columns)


def _first_text(header: Header, sequence: str, keyword: str) -> str:
    return next((item.text(keyword) for item in header.items(sequence)), "")
