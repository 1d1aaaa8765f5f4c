"""A job that a plan calls for, and what it says of each series."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from dicom_node.holds import Holds
from dicom_node.planning.candidate import Policy, Subject
from dicom_node.planning.outcome import Outcome
from dicom_node.planning.spec import JobSpec
from dicom_node.records import Record, digest_of


class SeriesUse(Record):
    """The input that a stack is used as, or else why it has none."""

    key: str
    series_uid: str
    label: str
    input: str | None = None
    why: str = ""

    def __str__(self) -> str:
        return f"{self.label}: " + (f"used as {self.input}" if self.input else self.why)


def as_used(planned: Sequence[SeriesUse], outcome: Outcome | None) -> tuple[SeriesUse, ...]:
    """Update the planned uses with what the worker did.

    The series that the masks lie on is first.
    """
    if outcome is None:
        return tuple(planned)
    uses = {use.key: use for use in planned}
    used = [
        uses.pop(key).model_copy(update={"input": name, "why": ""})
        for name, key in outcome.inputs.items()
        if key in uses
    ]
    for use in uses.values():
        why = f"not used: {outcome.left_out[use.key]}" if use.key in outcome.left_out else use.why
        used.append(use.model_copy(update={"input": None, "why": why or "not used"}))
    return tuple(used)


def inputs_of(series: Sequence[SeriesUse]) -> dict[str, str]:
    """The UID of the series that is used as each input."""
    return {use.input: use.series_uid for use in series if use.input}


@dataclass(frozen=True)
class PlannedJob:
    """A job to run if it has a `spec`. Otherwise it is held, has failed, or else is skipped.

    Attributes:
        key: Names the stack or the study.
        checksums: Each covers the sources' bytes and holds. The first is for the images that are
            here, and any other for those that retention has deleted too.
        corrected: Whether other images of its patient and study have been corrected.
        is_complete: False for a study that lacks an input, and so may get more series.
    """

    key: str
    reason: str
    subjects: tuple[Subject, ...]
    frames: int
    failed: bool = False
    holds: Holds = ()
    model: str | None = None
    spec: JobSpec | None = None
    series: tuple[SeriesUse, ...] = ()
    policy: Policy = field(default_factory=Policy)
    checksums: tuple[str, ...] = ("",)
    corrected: bool = False
    is_complete: bool = True

    @property
    def signature(self) -> str:
        """A digest that is equal whenever two plans call for the same job."""
        return self.spec.signature if self.spec else digest_of(self.key, self.reason)
