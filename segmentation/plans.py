"""How an Adaptive UNet is built, fed and checked: the settings in a manifest's ``runtime``."""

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

PRIOR_POOL = 4

Widths = Annotated[tuple[PositiveInt, ...], Field(min_length=1)]
Share = Annotated[float, Field(ge=0, le=1)]


class Record(BaseModel):
    """Immutable, and refuses keys that it doesn't know."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Prior(Record):
    """The domain prior generator.

    Attributes:
        widths: Filters per level. For the kind ``contrast``, the last is the length of the code.
        side: The side of the thumbnail in pixels, for that kind.
        kind: ``thumbnail`` describes the whole image reduced. ``contrast`` describes how bright
            the tissues of a volume are, and also tells which of a model's inputs it is.
    """

    widths: Widths
    side: PositiveInt = 1
    kind: Literal["thumbnail", "contrast"] = "thumbnail"

    @model_validator(mode="after")
    def _side_survives_pooling(self) -> Self:
        multiple = PRIOR_POOL ** (len(self.widths) - 1)
        if self.kind == "thumbnail" and self.side % multiple:
            raise ValueError(f"side must be a multiple of {multiple}")
        if self.kind == "contrast" and len(self.widths) < 2:
            raise ValueError("a generator of the kind contrast needs two widths or more")
        return self

    def bottom(self, dimensions: int) -> tuple[int, ...]:
        """The shape of a thumbnail's last feature map, (filters, *space)."""
        return (self.widths[-1], *[self.side // PRIOR_POOL ** (len(self.widths) - 1)] * dimensions)

    def code_size(self, dimensions: int) -> int:
        return prod(self.bottom(dimensions)) if self.kind == "thumbnail" else self.widths[-1]


class Fusion(Record):
    """How the series of a study are joined.

    Attributes:
        width: The number of features that each series contributes.
        kind: With ``adabn``, all series share one first layer, which each one's domain code
            adapts. With ``channels``, each input has first-layer weights of its own.
    """

    width: PositiveInt
    kind: Literal["adabn", "channels"] = "adabn"


class Architecture(Record):
    """The shape of an Adaptive UNet.

    Attributes:
        widths: Filters per level.
        pools: Pooling per axis between levels; 2 everywhere if left out.
        stem: The first level works on blocks of ``stem`` pixels a side, and predicts each pixel.
        skips: How the decoder joins the encoder's features to its own.
        statistics: Which layers take μ(X) and σ(X) from the input rather than from training.
        prior: The source of the domain code; without one the network is a plain UNet.
        fusion: How several inputs are joined; a model of one input has none.
    """

    widths: Widths
    pools: tuple[tuple[PositiveInt, ...], ...] | None = None
    stem: PositiveInt = 1
    skips: Literal["add", "concatenate"] = "add"
    statistics: Literal["first-block", "every-layer", "stored"] = "first-block"
    prior: Prior | None = None
    fusion: Fusion | None = None

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if bool(self.fusion) != bool(self.prior and self.prior.kind == "contrast"):
            raise ValueError("fusion and a prior of the kind contrast need each other")
        if self.fusion and self.statistics == "first-block":
            raise ValueError("with fusion, statistics must be stored or every-layer")
        return self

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


class ComponentFilter(Record):
    """Which connected components of a volume's result are kept.

    Attributes:
        least_chance: The least mean probability of a component's voxels.
        large_ml: A component of this size is kept whatever its probability.
        doubtful_ml: An empty result is doubted if this much was dropped.
        solid: Whether to keep only the largest, with its holes filled, as suits an organ.
        least_segment_ml: A segment that is smaller than this in all is left empty.
    """

    least_ml: NonNegativeFloat = 0
    least_chance: Share = 0
    large_ml: PositiveFloat = 1e6
    doubtful_ml: PositiveFloat = 3
    solid: bool = False
    least_segment_ml: NonNegativeFloat = 0

    def keeps(self, ml: float, probability: float) -> bool:
        """Whether a component of this size and mean probability is large and sure enough."""
        return ml >= self.least_ml and (probability >= self.least_chance or ml >= self.large_ml)


Ends = PositiveFloat | Annotated[tuple[PositiveFloat, ...], Field(min_length=6, max_length=6)]
"""One value for all of an organ's ends, or one each: right, left, front, back, bottom and top."""


class OrganLimits(Record):
    """The limits of what an extractor finds in a familiar input; see ``segmentation.organ``."""

    least_ml: float
    greatest_ml: float
    greatest_end: Ends


class DoubtLimits(Record):
    """The limits beyond which ``segmentation.doubt`` doubts an input.

    Attributes:
        may_be_empty: Whether finding nothing is an answer, as the model has learnt from such cases.
    """

    least_light: float
    least_certainty: float
    usual_certainty: float
    greatest_distance: float
    may_be_empty: bool = False


class StudyLimits(Record):
    """The limits beyond which a series of a study is doubted.

    Attributes:
        least_probability: The least probability that the domain code must give to what the
            series' header says it is.
        greatest_unknown: The greatest probability that it may give to none of the inputs.
        least_agreement: The least ``segmentation.alignment.Alignment.agreement`` of a series
            that counts as aligned.
        least_coverage: The least size of the organ in a series, as a share of that in another.
    """

    least_probability: Share = 0
    greatest_unknown: Share = 1
    least_agreement: float = 0
    least_coverage: Share = 0
