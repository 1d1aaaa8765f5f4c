"""What became of one image or study, whether it came as DICOM or as plain files."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from dicom_node.holds import Holds
from dicom_node.planning.outcome import Measurement

if TYPE_CHECKING:
    import numpy as np

    from dicom_node.results.findings import Finding
    from segmentation.segmenter import Image

State = Literal["segmented", "held", "skipped", "failed"]


@dataclass(frozen=True)
class Output:
    """A file of a result, and for a label map the values in it of each segment, by its label."""

    path: Path
    values: Mapping[str, Sequence[int]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class CaseResult:
    """docs/files.md describes what a user reads of it.

    Attributes:
        case: Its path from the folder that was searched.
        source: The file that its masks lie on, or the first file of that series.
        sources: Each file that `source` could have been.
        inputs: The series UID or the file that was used as each input.
        series: What each series or file was used as, or why it was not.
        unused: Those lines of `series` that are about what was not used.
        image: What its masks lie on.
        write: Writes its files under an empty folder, at the paths that they should keep.
    """

    state: State
    reason: str
    case: str
    source: Path
    model: str | None = None
    sources: Sequence[Path] = field(default=(), repr=False)
    series_uid: str | None = None
    inputs: Mapping[str, str] = field(default_factory=dict)
    series: Sequence[str] = ()
    unused: Sequence[str] = ()
    holds: Holds = ()
    notes: Sequence[str] = ()
    findings: Sequence["Finding"] = field(default=(), repr=False)
    image: "Image | None" = field(default=None, repr=False)
    write: Callable[[Path], list[Output]] = field(default=lambda _: [], repr=False)

    @property
    def masks(self) -> dict[str, "np.ndarray"]:
        """By its label, each segment as bool (rows, columns) or (frames, rows, columns)."""
        return {
            each.segment.label: each.mask if len(each.mask) > 1 else each.mask[0]
            for each in self.findings
        }

    @property
    def measurements(self) -> dict[str, Measurement]:
        """By its label, each segment's measurements."""
        return {each.segment.label: each.measurement for each in self.findings}

    def failed(self, error: Exception) -> "CaseResult":
        """The same case, with no masks and this error as the reason."""
        reason = str(error) or "there is not enough memory"
        return replace(self, state="failed", reason=reason, holds=(), findings=(), image=None)

    def save(self, folder: str | Path) -> list[Path]:
        """Write its files, even if it is held, and its rows of `measurements.csv`."""
        from dicom_node.local.folder import ResultsFolder

        with ResultsFolder(Path(folder)) as results:
            return results.add(self)
