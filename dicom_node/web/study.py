"""What a reviewer is shown of a job's study, beside the result itself."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dicom_node.ledger import Ledger
from dicom_node.ledger.jobs import Job
from dicom_node.ledger.states import State
from dicom_node.planning.outcome import reference_of
from dicom_node.planning.spec import Source
from dicom_node.reader.errors import UnreadableError
from dicom_node.reader.instance import read_instance
from dicom_node.reader.sequences import SHOWN
from dicom_node.spool.attempt import Attempt


@dataclass(frozen=True)
class Series:
    """A stack that the viewer can show. `role` is the input that the model used it as, if any."""

    source: Source
    role: str | None
    description: str

    @property
    def title(self) -> str:
        return SHOWN.get(self.role or "") or self.description or self.source.label.capitalize()


def viewable_series(job: Job, ledger: Ledger, spool: Path) -> list[Series]:
    """The series that the masks lie on, the others used, and the rest of the study's volumes."""
    spec, outcome = ledger.jobs.spec(job.id), ledger.jobs.outcome(job.id)
    if not (spec and job.folder and (reference := reference_of(spec, outcome)).frames):
        return []
    roles = {key: name for name, key in (outcome.inputs if outcome else {}).items()}
    sources = [reference, *(s for key in roles for s in spec.sources if s.key == key)]
    sources += spec.sources
    if len(reference.frames) > 1:
        sources += _other_volumes(job, ledger)
    unique: dict[str, Source] = {}
    for source in sources:
        if source.frames:
            unique.setdefault(source.key, source)
    return [Series(s, roles.get(key), _description(s, spool)) for key, s in unique.items()]


def results_folder(job: Job, spool: Path) -> Path:
    return Attempt(spool / str(job.folder), job.attempt).results


def at_peers(job: Job, ledger: Ledger) -> list[tuple[Job, dict[str, bool]]]:
    """The study's jobs whose results a peer has, or may have."""
    every = ((other, ledger.history.at_peers(other)) for other in ledger.search.of_study(job))
    return [(other, peers) for other, peers in every if peers]


def _other_volumes(job: Job, ledger: Ledger) -> list[Source]:
    specs = (
        ledger.jobs.spec(other.id)
        for other in reversed(ledger.search.of_study(job))
        if other.folder and other.patient_id == job.patient_id and other.state != State.SUPERSEDED
    )
    return [source for spec in specs if spec for source in spec.sources if len(source.frames) > 1]


def _description(source: Source, spool: Path) -> str:
    with suppress(UnreadableError, OSError):
        return read_instance(spool / source.frames[0].path).header.text("SeriesDescription")[:64]
    return ""
