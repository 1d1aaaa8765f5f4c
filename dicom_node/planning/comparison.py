"""The requests and answers for comparing masks, none of which names a patient."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from dicom_node.planning.spec import JobSpec, Model
from dicom_node.records import Record


class Agreement(Record):
    """One segment of a result beside a reference: a correction, or else the live model's result.

    Attributes:
        dice: From 0 to 100. It is None if both are empty.
        unit: That of the two sizes: "mL", or "pixels" for a photograph.
    """

    segment: str
    dice: float | None
    size: float
    reference_size: float
    unit: str

    def __str__(self) -> str:
        if self.dice is None:
            return f"{self.segment}: both empty"
        form, difference = ",.2f" if self.unit == "mL" else ",.0f", self.size - self.reference_size
        sizes = f"{self.size:{form}} {self.unit} against {self.reference_size:{form}}"
        return f"{self.segment}: Dice {self.dice:.1f}, {sizes} ({difference:+{form}})"


class KeptResult(Record):
    """The masks that a job's model, or a shadow, made.

    Attributes:
        series: The UIDs of the series that the job used.
        was_sent: Whether a peer may have had it before the correction came.
        day: That of its job, written as a DICOM date.
    """

    job_id: int
    model: Model
    is_shadow: bool
    segs: tuple[Path, ...]
    series: tuple[str, ...]
    was_sent: bool
    day: str


class CorrectionRequest(Record):
    """A SEG that has come, and the results of its study, the oldest first.

    Attributes:
        restore_to: Where its masks belong, if it has the UID of a result whose masks are gone.
    """

    seg: Path
    results: tuple[KeptResult, ...]
    restore_to: Path | None = None


class CorrectionAnswer(Record):
    """How a SEG compared with each result.

    `agreements` is keyed by the result's place in the request. If it is empty, `reason` says why.
    """

    state: Literal["matched", "unmatched", "ignored"]
    reason: str = ""
    agreements: dict[int, tuple[Agreement, ...]] = Field(default_factory=dict)
    restored: bool = False


class ShadowRequest(Record):
    """A job for a shadow model.

    Attributes:
        live: The SEGs of the live model's result.
        folder: An empty one, for the shadow's SEG until its masks have been kept.
    """

    spec: JobSpec
    bundle: Path
    data_dir: Path
    live: tuple[Path, ...]
    folder: Path


class ShadowAnswer(Record):
    """What a shadow model made.

    `segs` are the UIDs of its kept masks, and `note` says why it failed or was not compared.
    """

    segs: tuple[str, ...] = ()
    doubtful: bool = False
    agreements: tuple[Agreement, ...] = ()
    note: str = ""
