"""The segments of a prediction that its inputs can show, each with its measurements."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dicom_node.planning.outcome import JobError, Measurement
from dicom_node.reader.segmentations import NONE_FOUND
from segmentation.manifest import CONTRAST_INPUT, Manifest, Segment
from segmentation.measurement.measure import Measured, measure
from segmentation.measurement.side import Side
from segmentation.segmenter import Image, Prediction

SIDES: dict[str, Side] = {"L": "left", "R": "right"}


@dataclass(frozen=True, eq=False)
class Finding:
    """One segment as found. `mask` is bool (frames, rows, columns)."""

    segment: Segment
    mask: np.ndarray
    measured: Measured

    @cached_property
    def counts(self) -> np.ndarray:
        """(frames,), the pixels marked in each."""
        return np.array([np.count_nonzero(frame) for frame in self.mask])

    @property
    def marked_frames(self) -> list[int]:
        return np.flatnonzero(self.counts).tolist()

    @property
    def is_present(self) -> bool:
        return self.measured.size > 0

    @property
    def label(self) -> str:
        if self.is_present:
            return self.segment.label
        return self.segment.label[: 64 - len(NONE_FOUND)] + NONE_FOUND

    @property
    def measurement(self) -> Measurement:
        """Its figures, as they are stored and shown."""
        measured = self.measured
        long, short = measured.diameters.lengths if measured.diameters else (None, None)
        return Measurement(
            label=self.segment.label,
            value=measured.size,
            unit=measured.unit,
            lesions=measured.lesions,
            side=measured.largest_side or measured.side,
            long_axis_mm=long,
            short_axis_mm=short,
        )


def findings_of(
    manifest: Manifest,
    prediction: Prediction,
    image: Image,
    no_contrast: str | None,
    laterality: str = "",
) -> tuple[list[Finding], tuple[str, ...]]:
    """The segments that the inputs can show, and a note on any that they cannot.

    Args:
        image: What the masks lie on.
        no_contrast: Why that is taken to have no contrast, or None if it has. A model of several
            inputs goes by which of them are filled.
        laterality: The image's, L or R. It is the side of each segment whose own is not measured.
    """
    why = no_contrast
    if len(manifest.inputs) > 1:
        is_filled = CONTRAST_INPUT in prediction.inputs
        why = None if is_filled else "no T1 with contrast is among the inputs"
    every = prediction.masks if prediction.masks.ndim == 4 else prediction.masks[:, None]
    kept = [at for at, each in enumerate(manifest.segments) if not (why and each.needs_contrast)]
    if not kept:
        raise JobError(f"every segment of the model needs contrast, and {why}")
    segments, masks = [manifest.segments[at] for at in kept], [every[at] for at in kept]
    measured = [
        own if "side" in segment.measurements else replace(own, side=SIDES.get(laterality))
        for segment, own in zip(
            segments, measure(segments, masks, image, prediction.field), strict=True
        )
    ]
    labels = " and ".join(each.label for each in manifest.segments if each not in segments)
    notes = (f"{labels} left out: {why}",) if labels else ()
    return list(map(Finding, segments, masks, measured)), notes
