"""What the node asks of a model, whatever runs it: named images in, a prediction out."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from segmentation.bundle import Bundle
from segmentation.manifest import Manifest
from segmentation.volume import Volume

Image = np.ndarray | Volume
"""A volume, or a photograph of shape (rows, columns, 1 or 3 samples)."""


@dataclass(frozen=True)
class Candidate:
    """An image that a model may use.

    Attributes:
        inputs: The inputs that its header allows it to be; empty if the header says nothing.
    """

    image: Image
    inputs: tuple[str, ...] = ()


Images = Image | Mapping[str, Image] | Sequence[Candidate]
"""One image, images by the names of their inputs, or candidates with the best first."""


@dataclass(frozen=True)
class Doubt:
    """A reason for a person to look at a result first: a code for programs, and plain words."""

    code: str
    message: str


@dataclass(frozen=True)
class Prediction:
    """A model's answer, on the pixels of the candidate numbered ``reference``.

    Attributes:
        masks: bool (segments, rows, columns) or (segments, frames, rows, columns).
        field: bool (rows, columns), a photograph's field of view; None for a volume.
        certainty: The Dice that the masks would get if their probabilities were true, 0 to 1.
        inputs: For each input that was filled, the number of the candidate that was used as it.
        left_out: For the number of each other candidate, why it was not used.
    """

    masks: np.ndarray
    field: np.ndarray | None
    certainty: float
    doubts: tuple[Doubt, ...] = ()
    inputs: dict[str, int] = dataclasses.field(default_factory=dict)
    left_out: dict[int, str] = dataclasses.field(default_factory=dict)
    reference: int = 0

    @property
    def doubt(self) -> str | None:
        """All the doubts in plain words, or None if there are none."""
        return "; ".join(doubt.message for doubt in self.doubts) or None


class Segmenter(Protocol):
    """A loaded model, whatever its runtime."""

    manifest: Manifest

    def segment(self, images: Images, *, reference: str | None = None) -> Prediction:
        """Raises ValueError if the model can't take these images.

        Args:
            reference: The input that the masks should lie on, in place of the manifest's choice.
        """

    def identify(self, candidates: Sequence[Candidate]) -> dict[str, int]:
        """For each of a study's inputs that can be filled, the number of its candidate."""


def load_segmenter(bundle: Bundle) -> Segmenter:
    """Load a bundle's weights into its runtime, or raise BundleError."""
    # Each runtime is slow to import, and planning needs neither.
    if bundle.manifest.runtime.kind == "adaptive-unet":
        from segmentation.model import Model

        return Model.load(bundle)
    from segmentation.nnunet.model import NnUNet

    return NnUNet.load(bundle)


def as_candidates(images: Images, inputs: Sequence[str]) -> list[Candidate]:
    """The images in their most general form, checked against the names of a model's inputs."""
    if isinstance(images, np.ndarray | Volume):
        return [Candidate(images)]
    if isinstance(images, Mapping):
        images = [Candidate(image, (name,)) for name, image in images.items()]
    if not images:
        raise ValueError("there is no image")
    if unknown := [name for each in images for name in each.inputs if name not in inputs]:
        raise ValueError(f"the model has no input '{unknown[0]}', only: {', '.join(inputs)}")
    return list(images)
