"""What a worker hands back. It names no patient."""

from typing import Literal

from pydantic import Field

from dicom_node.holds import Holds, described
from dicom_node.planning.spec import JobSpec, Source
from dicom_node.records import Record

Form = Literal["viewer", "strict"]
Kind = Literal["seg", "report", "overlay", "rtstruct"]


class JobError(Exception):
    """The input is broken, so another attempt would fail too. One line, with no patient data."""


class ResultFile(Record):
    """One DICOM object in the output folder. If it has no `form`, it suits every peer."""

    name: str
    kind: Kind
    sop_class_uid: str
    sop_instance_uid: str
    form: Form | None = None


class Measurement(Record):
    """A segment's size, and whatever else its bundle asks for.

    Attributes:
        side: That of its largest lesion, whose axes in the axial plane follow, or of its source.
    """

    label: str
    value: float
    unit: str
    lesions: int | None = None
    side: str | None = None
    long_axis_mm: float | None = None
    short_axis_mm: float | None = None

    @property
    def details(self) -> str:
        """What is known of its lesions, such as "2 lesions, the largest left, 31 × 24 mm"."""
        if not self.value:
            return ""
        count = f"{self.lesions} lesion{'s' * (self.lesions > 1)}" if self.lesions else ""
        axes = f"{self.long_axis_mm:.0f} × {self.short_axis_mm:.0f} mm" if self.long_axis_mm else ""
        largest = ", ".join(filter(None, [self.side, axes]))
        if largest and (self.lesions or 0) > 1:
            largest = f"the largest {largest}"
        return ", ".join(filter(None, [count, largest]))

    def __str__(self) -> str:
        size = f"{self.value:.4g} {self.unit}" if self.value else "none found"
        return "; ".join(filter(None, [f"{self.label}: {size}", self.details]))


class Outcome(Record):
    """A finished result.

    Attributes:
        key: A digest of the decoded images that were used, the attributes that were copied, the
            model and the outputs. Two outcomes with one key are the same result.
        holds: Why a person must release it, whatever the route says.
        doubtful: Whether the model itself had a doubt.
        inputs: The key of the source that was used as each input. The masks lie on the first.
        left_out: Why each other source was not used, by its key.
        notes: What else a reader should know, such as why a segment was not written.
        timings: In seconds.
    """

    format: Literal[2] = 2
    key: str
    holds: Holds = ()
    doubtful: bool = False
    inputs: dict[str, str]
    left_out: dict[str, str] = Field(default_factory=dict)
    notes: tuple[str, ...] = ()
    files: tuple[ResultFile, ...]
    measurements: tuple[Measurement, ...] = ()
    frames: int
    timings: dict[str, float] = Field(default_factory=dict)

    @property
    def hold(self) -> str | None:
        return described(self.holds)

    @property
    def seg_uids(self) -> tuple[str, ...]:
        return tuple(file.sop_instance_uid for file in self.files if file.kind == "seg")

    def files_in(self, form: str) -> list[ResultFile]:
        """The files for a peer that takes this form, or else those in the form that there is."""
        forms = [file.form for file in self.files]
        chosen = form if form in forms else forms[0]
        return [file for file in self.files if file.form in (None, chosen)]

    def segs_in(self, form: str) -> list[ResultFile]:
        return [file for file in self.files_in(form) if file.kind == "seg"]


def reference_of(spec: JobSpec, outcome: Outcome | None) -> Source:
    """Return the source that the masks lie on, or are expected to if there is no outcome."""
    key = next(iter(outcome.inputs.values())) if outcome else None
    return next((source for source in spec.sources if source.key == key), spec.sources[0])
