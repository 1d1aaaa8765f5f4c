"""What the planner hands a worker. It names no patient, and holds no policy."""

import operator
from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from dicom_node.holds import Holds
from dicom_node.records import Record, digest_of
from segmentation.manifest import Manifest


class SourceFrame(Record):
    """One frame of a stored image. `number` counts from 1, as DICOM does."""

    path: Path
    sop_uid: str
    number: int = 1


class Source(Record):
    """One stack that a model may use.

    Attributes:
        key: Names the stack. It survives late slices, and changes with the patient or study.
        images: A digest of its images' UIDs, which survives any correction.
        label: What people call it, such as "series 9".
        frames: In order along the normal. There are none once the spool has lost its files.
        inputs: The model's inputs that its header allows it to be; none if the header doesn't say.
        enhanced: Whether its header shows contrast enhancement.
        holds: What holds a result that uses it.
    """

    key: str
    images: str
    label: str
    frames: tuple[SourceFrame, ...]
    inputs: tuple[str, ...] = ()
    enhanced: bool = False
    holds: Holds = ()


class Outputs(Record):
    """What is written besides the masks, and in which type of SEG they are.

    Its dump is part of a result's identity. So a new kind of output is left out of the dump while
    it is off, or every earlier result would look like another.
    """

    seg_type: Literal["BINARY", "LABELMAP"] = "BINARY"
    report: bool = False
    overlay: bool = False
    rtstruct: bool = Field(default=False, exclude_if=operator.not_)


class Model(Record):
    """A model as its manifest names it. The version is empty if it was not recorded."""

    name: str
    version: str = ""

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        return cls(name=manifest.name, version=manifest.version)

    def __str__(self) -> str:
        return f"{self.name} {self.version}".strip()


class JobSpec(Record):
    """All that a worker needs to make one result.

    Attributes:
        model: As the route names it. `digest` and `made_by` are its bundle's.
        sources: The best first.
        holds: What holds the result whichever sources it uses.
        supersedes: The UIDs of the SEGs that it replaces at a peer.
    """

    format: Literal[2] = 2
    model: str
    digest: str
    made_by: Model | None = None
    sources: tuple[Source, ...] = Field(min_length=1)
    outputs: Outputs
    holds: Holds = ()
    supersedes: tuple[str, ...] = ()

    @property
    def signature(self) -> str:
        """A digest that is equal if one model is asked for the same objects of the same UIDs."""
        sources = sorted((each.key, each.images) for each in self.sources)
        return digest_of(sources, self.digest, self.outputs.model_dump())

    @property
    def has_images(self) -> bool:
        return all(source.frames for source in self.sources)

    @property
    def foreseen_holds(self) -> Holds:
        """The holds that the result will have if it uses every source."""
        return self.holds + tuple(hold for source in self.sources for hold in source.holds)
