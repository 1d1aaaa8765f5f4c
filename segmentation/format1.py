"""The manifest of format 1, which had one input and kept the runtime's keys beside the others."""

from typing import Literal

from pydantic import Field

from segmentation.manifest import Accepts, Manifest, Runtime, Segment
from segmentation.plans import (
    Architecture,
    ComponentFilter,
    DoubtLimits,
    OrganLimits,
    Preprocessing,
    Record,
)


class Format1Manifest(Record):
    """The order and the defaults of these keys are part of a stored bundle's digest."""

    format: Literal[1] = 1
    name: str
    version: str
    description: str
    dimensions: int
    channels: int
    channel_names: tuple[str, ...] = ()
    accepts: Accepts = Accepts()
    segments: tuple[Segment, ...]
    exclusive: bool = False
    preprocessing: Preprocessing
    architecture: Architecture
    pieces: ComponentFilter | None = None
    extractor: "Format1Manifest | None" = None
    whole: OrganLimits | None = None
    experts: dict[str, DoubtLimits | None] = Field(default={})
    familiar: DoubtLimits | None = None
    training_data: tuple[str, ...] = ()
    scores: dict[str, float] = Field(default={})

    def upgraded(self) -> Manifest:
        fields = dict(self) | {"extractor": self.extractor and self.extractor.upgraded()}
        del fields["format"]
        runtime = {key: fields.pop(key) for key in fields.keys() & Runtime.model_fields.keys()}
        return Manifest.model_validate(fields | {"runtime": runtime})
