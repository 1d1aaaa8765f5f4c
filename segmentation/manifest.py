"""What a model bundle says about itself, stored as ``manifest.json``.

The manifest proper is the contract, which is all that the node reads: what the model takes and
what it marks. Its ``runtime`` says how that contract is met.
"""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from segmentation.nnunet.settings import NnUNetRuntime
from segmentation.plans import (
    Architecture,
    ComponentFilter,
    DoubtLimits,
    OrganLimits,
    Preprocessing,
    Record,
    StudyLimits,
)

FORMAT = 2
ONE_INPUT = ("image",)
CONTRAST_INPUT = "t1ce"

Byte = Annotated[int, Field(ge=0, le=255)]
# What DICOM's Long String can hold, as these texts are written into results.
ShortText = Annotated[str, Field(min_length=1, max_length=64, pattern=r"^[^\\\x00-\x1f]+$")]
# What can be measured of a segment besides its size; docs/results.md defines each.
Measure = Literal["lesions", "side", "diameters"]


class Code(Record):
    """A coded concept, such as SNOMED CT's ``("59820001", "SCT", "Blood vessel")``."""

    value: ShortText
    scheme: ShortText
    meaning: ShortText


class Segment(Record):
    """One output of a model.

    Attributes:
        colour: sRGB.
        values: What marks it in the label files it was trained on; any but 0 if empty.
        site: Where in the body it lies.
        measurements: What is measured besides its size, which is its volume or its share of a
            photograph.
    """

    label: ShortText
    category: Code
    type: Code
    colour: tuple[Byte, Byte, Byte]
    needs_contrast: bool = False
    values: tuple[PositiveInt, ...] = ()
    site: Code | None = None
    measurements: tuple[Measure, ...] = ()


class Accepts(Record):
    """The DICOM Modality and BodyPartExamined values a model is for; empty means any."""

    modalities: tuple[str, ...] = ()
    body_parts: tuple[str, ...] = ()


class Runtime(Record):
    """All that is needed to rebuild and feed an Adaptive UNet.

    Attributes:
        channels: The number of channels in each input.
        pieces: Which connected components are kept; without it, all are.
        extractor: A model that runs first, and whose one segment is all that this model sees.
        whole: The limits for what the extractor finds; without them, none of it is doubted.
        familiar: The limits for the network's pass; without them, it raises no doubt.
        study: The limits for each series of a study.
        experts: The limits of each expert network, which only bundles of format 1 have.
    """

    kind: Literal["adaptive-unet"] = "adaptive-unet"
    channels: PositiveInt = 1
    channel_names: tuple[str, ...] = ()
    preprocessing: Preprocessing
    architecture: Architecture
    pieces: ComponentFilter | None = None
    extractor: "Manifest | None" = None
    whole: OrganLimits | None = None
    familiar: DoubtLimits | None = None
    study: StudyLimits = StudyLimits()
    experts: dict[str, DoubtLimits | None] = Field(default={})

    @property
    def dimensions(self) -> Literal[2, 3]:
        return 3 if self.preprocessing.kind == "volume" else 2

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        steps = len(self.architecture.widths) - 1
        if list(map(len, self.architecture.pooling(self.dimensions))) != [self.dimensions] * steps:
            raise ValueError(f"pools must be {steps} lists of {self.dimensions} numbers")
        if self.dimensions == 2 and (self.pieces or self.extractor or self.architecture.fusion):
            raise ValueError("pieces, extractor and fusion are for 3D models")
        if (first := self.extractor) and (
            (first.dimensions, first.inputs, first.unet.channels, len(first.segments))
            != (3, ONE_INPUT, 1, 1)
        ):
            raise ValueError("an extractor is a 3D model of one channel and one segment")
        return self


class Manifest(Record):
    """What a model takes and what it marks.

    Attributes:
        inputs: The names of the images that the model reads together. An Adaptive UNet takes any
            subset of them. The masks lie on the first that is present.
        exclusive: Whether a pixel belongs to one segment at most.
        parent: The name and version of the model that it was fine-tuned from.
        scores: Mean Dice, 0 to 100, by what it was measured on.
    """

    format: int = FORMAT
    name: ShortText
    version: ShortText
    description: str
    dimensions: Literal[2, 3]
    inputs: Annotated[tuple[ShortText, ...], Field(min_length=1)] = ONE_INPUT
    accepts: Accepts = Accepts()
    segments: Annotated[tuple[Segment, ...], Field(min_length=1)]
    exclusive: bool = False
    runtime: Runtime | NnUNetRuntime
    parent: str | None = None
    training_data: tuple[str, ...] = ()
    scores: dict[str, float] = Field(default={})

    @property
    def needs_every_input(self) -> bool:
        """Whether it has several inputs, and can't do without any of them."""
        return len(self.inputs) > 1 and isinstance(self.runtime, NnUNetRuntime)

    @property
    def unet(self) -> Runtime:
        """The runtime, for code that only runs an Adaptive UNet. Raises ValueError for another."""
        if not isinstance(self.runtime, Runtime):
            raise ValueError(f"{self.name} is not an Adaptive UNet")
        return self.runtime

    def with_runtime(self, **changes: object) -> Self:
        """A copy with other values for some keys of its runtime."""
        return self.model_copy(update={"runtime": self.runtime.model_copy(update=changes)})

    @field_validator("runtime", mode="before")
    @classmethod
    def _of_its_kind(cls, runtime: object) -> object:
        """Unlike pydantic's tagged union, this leaves the kind out of the key in an error."""
        if not isinstance(runtime, dict):
            return runtime
        kind = NnUNetRuntime if runtime.get("kind") == "nnunet" else Runtime
        return kind.model_validate(runtime)

    @model_validator(mode="after")
    def _can_be_measured(self) -> Self:
        asked = {name for segment in self.segments for name in segment.measurements}
        if self.dimensions == 2 and asked - {"lesions"}:
            raise ValueError("the measurements 'side' and 'diameters' are for 3D models")
        return self

    @model_validator(mode="after")
    def _runtime_meets_the_contract(self) -> Self:
        runtime, several = self.runtime, len(self.inputs) > 1
        if runtime.dimensions != self.dimensions:
            taken = "volume" if runtime.dimensions == 3 else "photograph"
            raise ValueError(f"a {self.dimensions}D model can't take a {taken}")
        if len(set(self.inputs)) < len(self.inputs):
            raise ValueError("two inputs have the same name")
        if isinstance(runtime, Runtime) and (
            several != bool(runtime.architecture.fusion) or (several and runtime.channels > 1)
        ):
            raise ValueError("several inputs, of one channel each, and fusion need each other")
        return self
