"""A segmented stack, and the names, numbers and UIDs that all its objects share."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dicom_node.planning.order import Measurement, Order, digest_of
from dicom_node.reader.frame import Frame
from dicom_node.results import source
from segmentation.manifest import Manifest, Segment
from segmentation.volume import Volume

NONE_FOUND = " (none found)"


def derived_uid(*parts: object) -> str:
    """A UID under the UUID root that depends on these values alone."""
    return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, digest_of(*parts)).int}"


@dataclass(frozen=True, eq=False)
class Finding:
    """One segment as found. `mask` is bool (frames, rows, columns)."""

    segment: Segment
    mask: np.ndarray

    @cached_property
    def counts(self) -> np.ndarray:
        """(frames,), the pixels marked in each."""
        return np.array([np.count_nonzero(frame) for frame in self.mask])

    @property
    def label(self) -> str:
        if self.counts.any():
            return self.segment.label
        return self.segment.label[: 64 - len(NONE_FOUND)] + NONE_FOUND


@dataclass(frozen=True, eq=False)
class Result:
    """`image` is what the model read, `field` a photograph's field of view, and `caveat` the
    word of warning, if any, that opens each description."""

    order: Order
    manifest: Manifest
    frames: Sequence[Frame]
    image: np.ndarray | Volume
    findings: Sequence[Finding]
    field: np.ndarray | None = None
    caveat: str | None = None

    @cached_property
    def measurements(self) -> tuple[Measurement, ...]:
        """For each finding, its volume in mL or its share of the field of view in %."""
        if isinstance(self.image, Volume):
            weights, unit = self.image.voxel_volumes / 1000, "mL"
        else:
            field = (
                self.findings[0].mask.size if self.field is None else np.count_nonzero(self.field)
            )
            weights, unit = np.array([100 / max(field, 1)]), "%"
        return tuple(
            Measurement(
                label=finding.segment.label,
                value=float(f"{finding.counts @ weights:.6g}"),
                unit=unit,
            )
            for finding in self.findings
        )

    def uid(self, *parts: object) -> str:
        """The UID of one part of this result."""
        return derived_uid(self._seed, *parts)

    @cached_property
    def _seed(self) -> str:
        return digest_of(self.order.fingerprint, self.order.supersedes, self.caveat)

    @property
    def device_uid(self) -> str:
        """Names the model, and changes with its weights."""
        return derived_uid("device", self.order.digest)

    def description(self, noun: str = "") -> str:
        """A series description. Viewers show about 22 characters, so warnings come first."""
        empty = not any(finding.counts.any() for finding in self.findings)
        opening = ["AI", self.caveat, "SUPERSEDING" if self.order.supersedes else None]
        closing = [source.laterality(self.frames[0]), noun, "(research)"]
        if empty:
            closing[-1] = "none found (research)"
        start, end = (" ".join(filter(None, words)) for words in (opening, closing))
        title = self.manifest.name.replace("-", " ")[: max(62 - len(start) - len(end), 0)]
        return " ".join(f"{start} {title} {end}".split())[:64]

    @property
    def comments(self) -> str:
        """What a reader should know of the result, in full sentences."""
        sentences = [
            f"Made by the AI model {self.manifest.name} {self.manifest.version}.",
            "For research only; not for diagnosis.",
        ]
        if self.caveat:
            sentences.append(f"Held as {self.caveat.lower()} until a person released it.")
        if self.order.supersedes:
            sentences.append(f"Supersedes {', '.join(self.order.supersedes[:8])}.")
        return " ".join(sentences)
