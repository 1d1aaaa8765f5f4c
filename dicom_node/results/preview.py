"""A PNG of one source frame with its result, drawn from the very files that go to the PACS."""

from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
from highdicom.color import CIELabColor
from PIL import Image
from pydicom import Dataset, dcmread

from dicom_node.planning.outcome import Outcome, reference_of
from dicom_node.planning.spec import JobSpec
from dicom_node.reader.load import load_photograph
from dicom_node.results.picture import Mark, notes_on, picture
from dicom_node.sources import read_frames


@dataclass(frozen=True, eq=False)
class StoredSegment:
    """One segment of a SEG that we wrote, whose frames therefore follow its source's."""

    seg: Dataset
    description: Dataset

    def mask(self, index: int) -> np.ndarray:
        seg, number = self.seg, self.description.SegmentNumber
        shape, size = (seg.Rows, seg.Columns), seg.Rows * seg.Columns
        if seg.SegmentationType == "LABELMAP":
            labels = np.frombuffer(seg.PixelData, f"<u{seg.BitsAllocated // 8}")
            return labels[index * size : (index + 1) * size].reshape(shape) == number
        frames = seg.NumberOfFrames // len(seg.SegmentSequence)
        byte, bit = divmod(((number - 1) * frames + index) * size, 8)
        packed = np.frombuffer(seg.PixelData, np.uint8, (bit + size + 7) // 8, offset=byte)
        bits = np.unpackbits(packed, count=bit + size, bitorder="little")
        return bits[bit:].reshape(shape).view(bool)

    @property
    def colour(self) -> tuple[int, int, int]:
        lab = CIELabColor.from_dicom_value(self.description.RecommendedDisplayCIELabValue)
        return lab.to_rgb(clip=True)

    def mark(self, index: int, outcome: Outcome) -> Mark:
        named = (each for each in outcome.measurements if each.label == self.description.TrackingID)
        label = self.description.SegmentLabel
        return Mark(label, self.colour, self.mask(index), next(named, None))


def preview(spec: JobSpec, outcome: Outcome | None, *, root: Path, folder: Path) -> bytes:
    """A PNG of the frame with the most marked on it."""
    segments, frames = list(stored_segments(outcome, folder)), reference_of(spec, outcome).frames
    count = len(frames)
    index = most_telling(segments, count)
    (source,) = read_frames(frames[index : index + 1], root=root)
    heading = segments[0].seg.SeriesDescription if segments else "No result was written"
    marks = [segment.mark(index, outcome) for segment in segments if outcome]
    notes = notes_on(heading, index, count)
    drawn = picture(load_photograph(source), source, source.plane, marks, notes)
    png = BytesIO()
    Image.fromarray(drawn).save(png, "PNG", compress_level=1)
    return png.getvalue()


def stored_segments(outcome: Outcome | None, folder: Path) -> Iterator[StoredSegment]:
    files = outcome.files_in("viewer") if outcome else []
    for seg in (dcmread(folder / file.name) for file in files if file.kind == "seg"):
        yield from (StoredSegment(seg, each) for each in seg.SegmentSequence if each.SegmentNumber)


def most_telling(segments: list[StoredSegment], count: int) -> int:
    """The frame with the most marked on it, or the middle one."""
    marked = [
        sum(np.count_nonzero(each.mask(index)) for each in segments) for index in range(count)
    ]
    return max(range(count), key=marked.__getitem__) if any(marked) else count // 2
