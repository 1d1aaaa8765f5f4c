"""A segmented stack or study, and the names and numbers that all its objects share."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dicom_node.planning.spec import JobSpec
from dicom_node.reader.frame import Frame
from dicom_node.reader.instance import Instance
from dicom_node.reader.sequences import SHOWN, sequences
from dicom_node.records import digest_of
from dicom_node.results import source
from dicom_node.results.findings import Finding
from dicom_node.results.uids import derived_uid
from dicom_node.sources import LoadedSource
from segmentation.manifest import Manifest
from segmentation.segmenter import Image
from segmentation.volume import Volume

LONGEST_DESCRIPTION = 64


@dataclass(frozen=True, eq=False)
class Result:
    """What a model made of some images.

    Attributes:
        inputs: What was used as each input. The masks lie on the first.
        caveat: The word of warning, if any, that opens each description.
        notes: What else the reader should know.
    """

    spec: JobSpec
    manifest: Manifest
    inputs: Mapping[str, LoadedSource]
    findings: Sequence[Finding]
    caveat: str | None = None
    notes: Sequence[str] = ()

    @property
    def frames(self) -> Sequence[Frame]:
        return next(iter(self.inputs.values())).frames

    @property
    def image(self) -> Image:
        return next(iter(self.inputs.values())).image

    @property
    def instances(self) -> list[Instance]:
        """The objects of all its inputs."""
        frames = (frame for each in self.inputs.values() for frame in each.frames)
        return list(dict.fromkeys(frame.instance for frame in frames))

    @cached_property
    def key(self) -> str:
        """Equal for two results of the same images, patient, study, model and outputs.

        It ignores how the images were encoded, who sent them, and this software's version.
        """
        inputs = sorted((name, _content(each)) for name, each in self.inputs.items())
        labels = [finding.segment.label for finding in self.findings]
        return digest_of(inputs, labels, self.spec.digest, self.spec.outputs.model_dump())

    @property
    def device_uid(self) -> str:
        """Names the model, and changes with its weights."""
        return derived_uid("device", self.spec.digest)

    def description(self, noun: str = "") -> str:
        """A series description. Viewers show about 22 characters, so warnings come first."""
        empty = not any(finding.is_present for finding in self.findings)
        start = _words("AI", self.caveat, "SUPERSEDING" if self.spec.supersedes else None)
        title = self.manifest.name.replace("-", " ")
        for subject in self._subjects():
            end = _words(subject, noun, "none found" if empty else None, "(research)")
            if (room := LONGEST_DESCRIPTION - len(start) - len(end) - 2) >= len(title):
                break
        return _words(start, title[: max(room, 0)].strip(), end)[:LONGEST_DESCRIPTION]

    def _subjects(self) -> list[str]:
        """What tells it from the other results of its study, at full length and then shorter."""
        first, names = self.frames[0], [SHOWN.get(name, name) for name in self.inputs]
        if len(names) > 1:
            return ["+".join(names), f"{names[0]}+{len(names) - 1}"]
        side, header = source.laterality(first), first.instance.header
        if not isinstance(self.image, Volume):
            number = max(header.count("InstanceNumber"), 1) + first.index
            return [_words(side, f"#{number}" if number > 1 else None)]
        if len(self.manifest.inputs) == 1:
            names = [SHOWN.get(name, name) for name in sequences(first)[:1]]
        number = source.series_number(header)
        return [_words(*names, side, f"#{number}" if number else None)]

    @property
    def comments(self) -> str:
        """What a reader should know of the result, in full sentences."""
        sentences = [
            f"Made by the AI model {self.manifest.name} {self.manifest.version}.",
            "For research only; not for diagnosis.",
        ]
        if self.caveat:
            sentences.append(f"Held as {self.caveat.lower()} until a person released it.")
        if self.spec.supersedes:
            sentences.append(f"Supersedes {', '.join(self.spec.supersedes[:8])}.")
        if len(self.manifest.inputs) > 1:
            sentences += [
                f"The {SHOWN.get(name, name)} is {each.source.label} "
                f"({each.frames[0].instance.series_uid})."
                for name, each in self.inputs.items()
            ]
        return " ".join([*sentences, *(f"{note}." for note in self.notes)])


def _words(*words: str | None) -> str:
    return " ".join(filter(None, words))


def _content(loaded: LoadedSource) -> str:
    """A digest of a stack's UIDs, decoded pixels and geometry, and of all that a result copies."""
    image, first = loaded.image, loaded.frames[0]
    pixels = image.voxels if isinstance(image, Volume) else image
    planes = [frame.plane and vars(frame.plane) for frame in loaded.frames]
    return digest_of(
        loaded.source.images,
        hashlib.sha256(np.ascontiguousarray(pixels).data).hexdigest(),
        [pixels.shape, planes, first.numbers("PixelSpacing"), first.text("FrameOfReferenceUID")],
        [str(element.value) for element in source.patient_and_study(first.instance.header)],
        [first.instance.series_uid, source.laterality(first)],
    )
