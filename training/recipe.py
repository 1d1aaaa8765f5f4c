"""Every setting of a training run. A recipe file gives any of them; the data give the rest."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import tomlkit
from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from segmentation.bundle import first_problem
from segmentation.manifest import ONE_INPUT, Accepts, Manifest, Runtime, Segment, ShortText
from segmentation.plans import (
    Architecture,
    ComponentFilter,
    Ends,
    Preprocessing,
    Record,
    Share,
    StudyLimits,
)
from training.errors import TrainingError

SEQUENCES = ("t1ce", "flair", "t2", "t1")
"""The MR sequences that are known by name, in the order of preference for a result's grid."""
FOR_LESIONS = ("healed", "grafted", "faded", "reversed", "tinted")
FOR_BRAINS = ("ventricles", "white_matter", "confluent", "cavities")
FOR_SCANS = ("folded", "blended", "coarse", "motion", "ghosting", "misaligned", "heads", "ragged")
AFTER_TRAINING = {"pieces", "doubt", "study"}
"""The tables that shape no weight, and so may change when a run is resumed."""

Settings = dict[str, Any]
"""Part of a recipe, as TOML gives it."""


class SetOptions(Record):
    """What a data set's files can't say.

    Attributes:
        labels: If it marks only some segments, the label values of each. The rest are unknown.
        empty: Whether a case with no file of labels has nothing to mark.
        stripped: False if its volumes show more than the organ.
        repeats: How many times each of its cases comes up in a round of training.
    """

    labels: dict[str, tuple[PositiveInt, ...]] | None = None
    empty: bool = False
    stripped: bool = True
    repeats: PositiveInt = 1


class Margins(Record):
    """Limits of doubt that replace those which the training cases would give."""

    least_light: Share | None = None
    least_certainty: Share | None = None
    greatest_end: Ends | None = None


class Augmentation(Record):
    """How training images are varied.

    Attributes:
        appearance: Strength of the changes to colour, contrast, sharpness and noise.
        artefacts: Share of photographs given lesions, reflexes, text and a ragged rim.
        curves: Share of volumes given an arbitrary intensity curve, as of another sequence.
        folded: Share of volumes whose brightest parts are turned dark.
        blended: Share of volumes with a little of another of their channels added or taken away.
        coarse: Share of volumes that are made noisy, and then blurred as by thick slices.
        motion: Share of volumes in which the patient moved.
        ghosting: Share of volumes with faint, shifted copies of themselves.
        misaligned: Share of channels that are shifted by a voxel.
        lone_channel: Share of volumes in which one channel replaces the others.
        lone_input: Share of a study's patches that keep one of its series.
        some_inputs: Share of a study's patches that keep any subset of its series.
        ventricles: Share of brains given wide ventricles.
        white_matter: Share of brains given white-matter disease.
        confluent: Share of brains given severe white-matter disease around the ventricles.
        cavities: Share of brains given the cavity of a resection.
        healed: Share of volumes whose lesion is replaced by the tissue opposite it.
        grafted: Share of volumes given another patient's lesion as well.
        faded: Share of volumes whose lesion stands out less, or more.
        reversed: Share of volumes whose lesion turns from bright to dark, or the other way.
        tinted: Share of volumes in which each part of the lesion gets an arbitrary level.
        heads: Share of stripped brains that are set in a synthetic head.
        brainless: Share of those heads that hold something else instead.
        ragged: Share of stripped brains given the faults of an automatic extraction.
        code_noise: Deviation of the noise on the domain code, which keeps the network from
            reacting to directions in which the training images' codes hardly vary.
        warp: Share of patches that are rotated and zoomed.
        rotation: The largest, in degrees.
        zoom: The least and greatest magnification.
        mirror: The axes that may be flipped: of (rows, columns) or (z, y, x).
    """

    appearance: Annotated[float, Field(ge=0, le=2)] = 1
    artefacts: Share = 0
    curves: Share = 0
    folded: Share = 0
    blended: Share = 0
    coarse: Share = 0
    motion: Share = 0
    ghosting: Share = 0
    misaligned: Share = 0
    lone_channel: Share = 0
    lone_input: Share = 0.4
    some_inputs: Share = 0.25
    ventricles: Share = 0
    white_matter: Share = 0
    confluent: Share = 0
    cavities: Share = 0
    healed: Share = 0
    grafted: Share = 0
    faded: Share = 0
    reversed: Share = 0
    tinted: Share = 0
    heads: Share = 0
    brainless: Share = 0
    ragged: Share = 0
    code_noise: NonNegativeFloat = 0.5
    warp: Share = 0.5
    rotation: NonNegativeFloat = 15
    zoom: tuple[PositiveFloat, PositiveFloat] = (0.8, 1.25)
    mirror: tuple[NonNegativeInt, ...] = ()


class Schedule(Record):
    """How the network is fitted.

    Attributes:
        minutes: A time budget. The learning rate decays over it or ``steps``, whichever ends first.
        foreground: Share of patches centred on a labelled pixel.
        bce_weight: λ in the loss ``λ·BCE + Dice``.
        settle: Share of the run, at its end, in which the stored statistics are fixed.
        validation: Share of the patients that is held out.
        fold: Which such share, from 0, for cross-validation.
    """

    steps: PositiveInt
    minutes: PositiveFloat | None = None
    batch: PositiveInt
    patch: tuple[PositiveInt, ...]
    foreground: Share = 0.5
    optimiser: Literal["muon", "adam"] = "muon"
    learning_rate: PositiveFloat = 5e-3
    final_learning_rate: NonNegativeFloat = 1e-5
    bce_weight: NonNegativeFloat = 1
    settle: Share = 0.2
    validation: Annotated[float, Field(ge=0, lt=1)] = 0.2
    fold: NonNegativeInt = 0


class Pretraining(Record):
    """How the domain prior generator is fitted."""

    steps: PositiveInt = 300
    batch: Annotated[int, Field(ge=2)] = 16


class Recipe(Record):
    """A whole recipe.

    Attributes:
        inputs: The channels, if each is a series of its own that may be missing.
        outline: Whether to learn the outline of the organ, in place of the labels.
        sets: By the name of a data set's folder, what its files can't say.
    """

    name: ShortText
    version: ShortText = "1"
    description: str
    seed: NonNegativeInt = 0
    channels: Annotated[tuple[str, ...], Field(min_length=1)]
    inputs: tuple[str, ...] = ()
    exclusive: bool
    outline: bool = False
    accepts: Accepts
    segments: Annotated[tuple[Segment, ...], Field(min_length=1)]
    preprocessing: Preprocessing
    architecture: Architecture
    pieces: ComponentFilter | None = None
    doubt: Margins = Margins()
    study: StudyLimits = StudyLimits()
    sets: dict[str, SetOptions] = Field(default_factory=dict)
    augmentation: Augmentation
    training: Schedule
    pretraining: Pretraining = Pretraining()

    @property
    def dimensions(self) -> Literal[2, 3]:
        return 3 if self.preprocessing.kind == "volume" else 2

    def manifest(self) -> Manifest:
        """The manifest of the model, less all that is learnt from the data."""
        contract = {key: value for key, value in self if key in Manifest.model_fields}
        runtime = {key: value for key, value in self if key in Runtime.model_fields}
        names = () if self.inputs else self.channels
        runtime |= {"channels": len(names) or 1, "channel_names": names}
        contract |= {"inputs": self.inputs or ONE_INPUT, "runtime": Runtime(**runtime)}
        return Manifest(**contract, dimensions=self.dimensions)

    def to_toml(self) -> str:
        return tomlkit.dumps(self.model_dump(mode="json", exclude_none=True))

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        self.manifest()
        patch, multiple = self.training.patch, self.architecture.multiple(self.dimensions)
        if len(patch) != len(multiple) or any(map(int.__mod__, patch, multiple)):
            raise ValueError(f"training.patch must be a multiple of {list(multiple)}")
        if any(axis >= self.dimensions for axis in self.augmentation.mirror):
            raise ValueError(f"augmentation.mirror takes axes below {self.dimensions}")
        known = {segment.label for segment in self.segments}
        for name, options in self.sets.items():
            if not self.outline and (unknown := (options.labels or {}).keys() - known):
                raise ValueError(f"sets.{name}.labels names '{min(unknown)}', which is no segment")
        self._check_augmentation()
        return self

    def _check_augmentation(self) -> None:
        changes, settings = self.augmentation, self.preprocessing
        named = set(SEQUENCES).issuperset(" or ".join(self.channels).lower().split(" or "))
        if settings.kind == "photograph":
            if used := [
                key for key in (*FOR_LESIONS, *FOR_BRAINS, *FOR_SCANS) if getattr(changes, key)
            ]:
                raise ValueError(f"augmentation.{used[0]} is for volumes")
        elif changes.healed and not settings.symmetric:
            raise ValueError("augmentation.healed needs preprocessing.symmetric")
        elif changes.heads and (settings.symmetric or not self.outline):
            raise ValueError("augmentation.heads needs outline, and no preprocessing.symmetric")
        elif (used := [key for key in FOR_BRAINS if getattr(changes, key)]) and not named:
            raise ValueError(f"augmentation.{used[0]} needs channels among {SEQUENCES}")


def read_settings(path: Path | None) -> Settings:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig")) if path else {}
    except (OSError, ValueError) as error:
        raise TrainingError(f"can't read the recipe {path}: {error}") from error


def set_options(settings: Settings, name: str) -> SetOptions:
    try:
        return SetOptions.model_validate(dict(settings.get("sets", {})).get(name, {}))
    except ValidationError as error:
        raise TrainingError(f"recipe: sets.{name}: {first_problem(error)}") from error


def merged(base: Settings, over: Settings) -> Settings:
    """``base`` with the values in ``over``, table by table."""
    tables = (
        key for key in base if isinstance(base[key], dict) and isinstance(over.get(key), dict)
    )
    return base | over | {key: merged(base[key], over[key]) for key in tables}
