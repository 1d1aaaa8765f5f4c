"""What a model bundle says about itself, stored as ``manifest.json``."""

from math import prod
from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

FORMAT = 1
PRIOR_POOL = 4

Byte = Annotated[int, Field(ge=0, le=255)]
# What DICOM's Long String can hold, as these texts are written into results.
ShortText = Annotated[str, Field(min_length=1, max_length=64, pattern=r"^[^\\\x00-\x1f]+$")]
Widths = Annotated[tuple[PositiveInt, ...], Field(min_length=1)]


class Record(BaseModel):
    """Immutable, and refuses keys that it doesn't know."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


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
    """

    label: ShortText
    category: Code
    type: Code
    colour: tuple[Byte, Byte, Byte]
    needs_contrast: bool = False
    values: tuple[PositiveInt, ...] = ()


class Accepts(Record):
    """The DICOM Modality and BodyPartExamined values a model is for; empty means any."""

    modalities: tuple[str, ...] = ()
    body_parts: tuple[str, ...] = ()


class Prior(Record):
    """The domain prior generator: filters per level, and the side of the thumbnail it sees."""

    widths: Widths
    side: PositiveInt

    @model_validator(mode="after")
    def _side_survives_pooling(self) -> Self:
        if self.side % PRIOR_POOL ** (len(self.widths) - 1):
            raise ValueError(f"side must be a multiple of {PRIOR_POOL ** (len(self.widths) - 1)}")
        return self

    def bottom(self, dimensions: int) -> tuple[int, ...]:
        """Shape of the last feature map, (filters, *space), which flattened is the code."""
        return (self.widths[-1], *[self.side // PRIOR_POOL ** (len(self.widths) - 1)] * dimensions)

    def code_size(self, dimensions: int) -> int:
        return prod(self.bottom(dimensions))


class Architecture(Record):
    """The shape of an Adaptive UNet.

    Attributes:
        widths: Filters per level.
        pools: Pooling per axis between levels; 2 everywhere if left out.
        stem: The first level works on blocks of ``stem`` pixels a side, and predicts each pixel.
        skips: How the decoder joins the encoder's features to its own.
        statistics: Which layers take μ(X) and σ(X) from the input rather than from training.
        prior: The source of the domain code; without one the network is a plain UNet.
    """

    widths: Widths
    pools: tuple[tuple[PositiveInt, ...], ...] | None = None
    stem: PositiveInt = 1
    skips: Literal["add", "concatenate"] = "add"
    statistics: Literal["first-block", "every-layer", "stored"] = "first-block"
    prior: Prior | None = None

    def pooling(self, dimensions: int) -> tuple[tuple[int, ...], ...]:
        return self.pools or ((2,) * dimensions,) * (len(self.widths) - 1)

    def multiple(self, dimensions: int) -> tuple[int, ...]:
        """What each side of an input must be divisible by."""
        pools = self.pooling(dimensions)
        return tuple(self.stem * prod(pool[axis] for pool in pools) for axis in range(dimensions))


class PhotographSettings(Record):
    """How a 2D image is prepared.

    Attributes:
        size: Pixels across the field of view, or along the longer side where there is none.
        circular: Whether to look for a circular field of view.
        flatten: Whether to divide out uneven illumination.
    """

    kind: Literal["photograph"] = "photograph"
    size: Annotated[int, Field(ge=16, le=4096)]
    circular: bool = False
    flatten: bool = False


class VolumeSettings(Record):
    """How a volume is prepared.

    Attributes:
        spacing: Millimetres between voxels along the patient's (z, y, x).
        intensity: ``standard`` gives the foreground mean 0 and deviation 1; ``robust`` does so
            by its quartiles, which a large lesion hardly moves, and compresses the extremes;
            ``range`` maps the extremes to 0 and 1; and a pair is a fixed window, for calibrated
            units such as CT's.
        symmetric: Whether the network also sees the volume mirrored across its midline.
    """

    kind: Literal["volume"] = "volume"
    spacing: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    intensity: Literal["standard", "robust", "range"] | tuple[float, float] = "standard"
    symmetric: bool = False


Preprocessing = Annotated[PhotographSettings | VolumeSettings, Field(discriminator="kind")]


class Pieces(Record):
    """Which connected pieces of a volume's result are kept.

    Attributes:
        least_chance: The least mean probability of a piece's voxels.
        large_ml: A piece of this size is kept whatever its probability.
        doubtful_ml: An empty result is doubted if this much was dropped.
        solid: Whether to keep only the largest, with its holes filled, as suits an organ.
    """

    least_ml: NonNegativeFloat = 0
    least_chance: Annotated[float, Field(ge=0, le=1)] = 0
    large_ml: PositiveFloat = 1e6
    doubtful_ml: PositiveFloat = 3
    solid: bool = False


class WholeOrgan(Record):
    """The limits of what an extractor finds in a familiar input; see ``segmentation.organ``."""

    least_ml: float
    greatest_ml: float
    greatest_end: float


class Familiar(Record):
    """The limits beyond which ``segmentation.doubt`` doubts an input.

    Attributes:
        may_be_empty: Whether finding nothing is an answer, as the model has learnt from such cases.
    """

    least_light: float
    least_certainty: float
    usual_certainty: float
    greatest_distance: float
    may_be_empty: bool = False


class Manifest(Record):
    """All that is needed to rebuild, feed and describe a model.

    Attributes:
        exclusive: Whether a pixel belongs to one segment at most.
        pieces: Without it, all are kept.
        extractor: A model that runs first, and whose one segment is all that this model sees.
        whole: Without it, nothing that the extractor finds is doubted.
        experts: By channel, the limits of a network trained for it. One of these then segments,
            and the model's own network only serves to choose it.
        familiar: Without it, the network's pass raises no doubt.
        scores: Mean Dice, 0 to 100, by what it was measured on.
    """

    format: int = FORMAT
    name: ShortText
    version: ShortText
    description: str
    dimensions: Literal[2, 3]
    channels: PositiveInt
    channel_names: tuple[str, ...] = ()
    accepts: Accepts = Accepts()
    segments: Annotated[tuple[Segment, ...], Field(min_length=1)]
    exclusive: bool = False
    preprocessing: Preprocessing
    architecture: Architecture
    pieces: Pieces | None = None
    extractor: "Manifest | None" = None
    whole: WholeOrgan | None = None
    experts: dict[str, Familiar | None] = {}
    familiar: Familiar | None = None
    training_data: tuple[str, ...] = ()
    scores: dict[str, float] = {}

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if isinstance(self.preprocessing, VolumeSettings) != (self.dimensions == 3):
            raise ValueError(f"a {self.dimensions}D model can't take a {self.preprocessing.kind}")
        steps = len(self.architecture.widths) - 1
        if list(map(len, self.architecture.pooling(self.dimensions))) != [self.dimensions] * steps:
            raise ValueError(f"pools must be {steps} lists of {self.dimensions} numbers")
        if self.dimensions == 2 and (self.pieces or self.extractor):
            raise ValueError("pieces and extractor are for 3D models")
        first = self.extractor
        if first and (first.dimensions, first.channels, len(first.segments)) != (3, 1, 1):
            raise ValueError("an extractor is a 3D model of one channel and one segment")
        return self
