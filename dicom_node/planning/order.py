"""What the planner hands a worker, and what the worker hands back. Neither names a patient."""

import hashlib
import json
from datetime import datetime
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from dicom_node.identity import SOFTWARE_VERSION

Form = Literal["viewer", "strict"]
Kind = Literal["seg", "report", "overlay"]


class JobError(Exception):
    """The input is broken, so another attempt would fail too. One line, with no patient data."""


def digest_of(*parts: object) -> str:
    """The SHA-256, in hexadecimal, of values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class SourceFrame(Record):
    """One frame of a stored image. `number` counts from 1, as DICOM does."""

    path: Path
    sop_uid: str
    number: int = 1


class Outputs(Record):
    """What to write. `segments` are positions in the bundle's list of segments."""

    segments: tuple[int, ...]
    seg_type: Literal["BINARY", "LABELMAP"] = "BINARY"
    report: bool = False
    overlay: bool = False


class Order(Record):
    """All that a worker needs to segment one stack and encode the result.

    `frames` run along the stack's normal. `identity` digests the patient, study and series.
    `caveat` is the word that a held result's description carries after "AI". A stack that is not
    `releasable` (it mixes patients, or is one slice of a volume) is held with nothing written.
    """

    format: Literal[1] = 1
    model: str
    digest: str
    identity: str
    frames: tuple[SourceFrame, ...] = Field(min_length=1)
    outputs: Outputs
    hold: str | None = None
    caveat: Literal["INCOMPLETE", "DOUBTFUL"] | None = None
    releasable: bool = True
    review: bool = False
    forms: tuple[Form, ...] = ("viewer",)
    supersedes: tuple[str, ...] = ()
    created: datetime = Field(default_factory=lambda: datetime.now().astimezone())

    @property
    def fingerprint(self) -> str:
        """Equal for two orders that would give the same masks in the same objects."""
        frames = [(frame.sop_uid, frame.number) for frame in self.frames]
        outputs = self.outputs.model_dump()
        return digest_of(frames, self.identity, self.digest, SOFTWARE_VERSION, outputs)

    def relative_to(self, root: Path) -> Self:
        frames = tuple(
            frame.model_copy(update={"path": frame.path.relative_to(root)}) for frame in self.frames
        )
        return self.model_copy(update={"frames": frames})


class ResultFile(Record):
    """One object in the output folder. One with no `form` suits every peer."""

    name: str
    kind: Kind
    sop_class_uid: str
    sop_instance_uid: str
    form: Form | None = None


class Measurement(Record):
    label: str
    value: float
    unit: str


class Outcome(Record):
    """A finished job. `hold` says why a person must release it; `timings` are in seconds."""

    format: Literal[1] = 1
    hold: str | None = None
    doubtful: bool = False
    files: tuple[ResultFile, ...] = ()
    measurements: tuple[Measurement, ...] = ()
    frames: int
    timings: dict[str, float] = {}
