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
    model_validator,
)

from segmentation.manifest import (
    Accepts,
    Architecture,
    Manifest,
    Pieces,
    Preprocessing,
    Record,
    Segment,
    ShortText,
)
from training.errors import TrainingError

FOR_LESIONS = ("healed", "grafted", "faded", "reversed", "tinted")
FOR_VOLUMES = (*FOR_LESIONS, "folded", "blended", "coarse", "heads", "ragged")

Share = Annotated[float, Field(ge=0, le=1)]
Settings = dict[str, Any]
"""Part of a recipe, as TOML gives it."""


class Augmentation(Record):
    """How training images are varied.

    Attributes:
        appearance: Strength of the changes to colour, contrast, sharpness and noise.
        artefacts: Share of photographs given lesions, reflexes, text and a ragged rim.
        curves: Share of volumes given an arbitrary intensity curve, as of another sequence.
        folded: Share of volumes whose brightest parts are turned dark.
        blended: Share of volumes with a little of another of their channels added or taken away.
        coarse: Share of volumes that are made noisy, and then blurred as by thick slices.
        lone_channel: Share of volumes in which one channel replaces the others.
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
    lone_channel: Share = 0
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


class Pretraining(Record):
    """How the domain prior generator is fitted."""

    steps: PositiveInt = 300
    batch: Annotated[int, Field(ge=2)] = 16


class Recipe(Record):
    """A whole recipe.

    Attributes:
        outline: Whether to learn the outline of stripped volumes, in place of their labels.
    """

    name: ShortText
    version: ShortText = "1"
    description: str
    seed: NonNegativeInt = 0
    channels: Annotated[tuple[str, ...], Field(min_length=1)]
    exclusive: bool
    outline: bool = False
    accepts: Accepts
    segments: Annotated[tuple[Segment, ...], Field(min_length=1)]
    preprocessing: Preprocessing
    architecture: Architecture
    pieces: Pieces | None = None
    augmentation: Augmentation
    training: Schedule
    pretraining: Pretraining = Pretraining()

    @property
    def dimensions(self) -> Literal[2, 3]:
        return 3 if self.preprocessing.kind == "volume" else 2

    def manifest(self) -> Manifest:
        shared = {name: value for name, value in self if name in Manifest.model_fields}
        channels = {"channels": len(self.channels), "channel_names": self.channels}
        return Manifest(**shared | channels, dimensions=self.dimensions)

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
        self._check_augmentation()
        return self

    def _check_augmentation(self) -> None:
        changes, settings = self.augmentation, self.preprocessing
        if settings.kind == "photograph":
            if used := [key for key in FOR_VOLUMES if getattr(changes, key)]:
                raise ValueError(f"augmentation.{used[0]} is for volumes")
        elif changes.healed and not settings.symmetric:
            raise ValueError("augmentation.healed needs preprocessing.symmetric")
        elif changes.heads and (settings.symmetric or not self.outline):
            raise ValueError("augmentation.heads needs outline, and no preprocessing.symmetric")


def read_settings(path: Path | None) -> Settings:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig")) if path else {}
    except (OSError, ValueError) as error:
        raise TrainingError(f"can't read the recipe {path}: {error}") from error


def merged(base: Settings, over: Settings) -> Settings:
    """``base`` with the values in ``over``, table by table."""
    tables = (
        key for key in base if isinstance(base[key], dict) and isinstance(over.get(key), dict)
    )
    return base | over | {key: merged(base[key], over[key]) for key in tables}
