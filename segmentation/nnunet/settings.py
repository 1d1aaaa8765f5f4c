"""What a manifest's ``runtime`` holds for an imported nnU-Net."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, JsonValue, NonNegativeInt

from segmentation.plans import DoubtLimits, Record

AXES = ("RL", "AP", "IS")  # the two ends of each of the patient's axes, in LPS
REORIENTING = ("NibabelIOWithReorient", "SimpleITKIOWithReorient")


def _is_orientation(code: str) -> str:
    if len(code) != 3 or not all(set(ends) & set(code) for ends in AXES):
        raise ValueError("an orientation is one letter each of R or L, A or P, and I or S")
    return code


Orientation = Annotated[str, AfterValidator(_is_orientation)]
"""Where an image's x, y and z axes point, as ITK and nibabel both write it: "LPS" or "RAS"."""


class NnUNetRuntime(Record):
    """All that is needed to rebuild and feed a trained nnU-Net v2.

    Its channels are the manifest's inputs in their order, or the samples of a picture.

    Attributes:
        plans, dataset: Its ``plans.json`` and ``dataset.json``.
        trainer: The class that builds its network.
        folds: The names of the networks whose logits are averaged.
        mirror_axes: The axes along which it also segments the mirrored image.
        orientation: How the volumes that it was trained on were stored; None for pictures.
        familiar: The limits for its pass; without them, it raises no doubt.
    """

    kind: Literal["nnunet"]
    configuration: str
    trainer: str = "nnUNetTrainer"
    folds: Annotated[tuple[str, ...], Field(min_length=1)]
    mirror_axes: tuple[NonNegativeInt, ...] = ()
    orientation: Orientation | None = None
    familiar: DoubtLimits | None = None
    plans: dict[str, JsonValue]
    dataset: dict[str, JsonValue]

    @property
    def dimensions(self) -> Literal[2, 3]:
        """The dimensions of the images that it takes. Many a 2D configuration takes volumes."""
        return 3 if self.orientation else 2
