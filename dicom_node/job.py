"""The whole job: read a stack or a study, segment it, and write the result's files."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from dicom_node import holds
from dicom_node.coverage import cut_short
from dicom_node.holds import Holds
from dicom_node.planning.outcome import Form, JobError, Outcome
from dicom_node.planning.spec import JobSpec
from dicom_node.results.findings import findings_of
from dicom_node.results.modules import load_standard
from dicom_node.results.result import Result
from dicom_node.results.source import laterality
from dicom_node.results.write import FORMS, write_result
from dicom_node.sources import LoadedSource, load_sources
from segmentation.bundle import Bundle
from segmentation.manifest import Manifest
from segmentation.segmenter import Candidate, Prediction, Segmenter, load_segmenter
from segmentation.volume import Volume

NO_CONTRAST = "the header does not show a contrast-enhanced series"


@dataclass
class LoadedModel:
    """A bundle with its weights in memory. It keeps working if its folder changes."""

    bundle: Bundle
    segmenter: Segmenter = field(init=False)

    def __post_init__(self) -> None:
        load_standard()  # now, so that the first job doesn't wait for it
        self.segmenter = load_segmenter(self.bundle)

    def predict(self, candidates: Sequence[Candidate]) -> Prediction:
        try:
            return self.segmenter.segment(candidates)
        except ValueError as error:
            raise JobError(f"the model can't take this image: {error}") from error


def run_job(
    spec: JobSpec, model: LoadedModel, *, root: Path, out: Path, forms: Sequence[Form] = FORMS
) -> Outcome:
    """Segment the spec's sources, whose paths start at `root`, and write the result into `out`."""
    result, outcome = make_result(spec, model, root=root)
    timings = dict(outcome.timings)
    with _timed(timings, "encode"):
        files = write_result(result, out, forms)
    return outcome.model_copy(update={"files": files, "timings": timings})


def make_result(spec: JobSpec, model: LoadedModel, *, root: Path) -> tuple[Result, Outcome]:
    """Return the result in memory, and its outcome, which lists no files yet."""
    if model.bundle.digest != spec.digest:
        raise JobError(f"the model {spec.model} here is not the one that the job was planned for")
    manifest, timings = model.bundle.manifest, dict[str, float]()
    with _timed(timings, "read"):
        loaded, unreadable = load_sources(spec.sources, root=root)
    with _timed(timings, "segment"):
        prediction = model.predict([Candidate(each.image, each.source.inputs) for each in loaded])
        inputs, reference = _inputs(prediction, loaded), loaded[prediction.reference]
        held = _holds(spec, manifest, prediction, loaded, unreadable)
        no_contrast = None if reference.source.enhanced else NO_CONTRAST
        findings, notes = findings_of(
            manifest, prediction, reference.image, no_contrast, laterality(reference.frames[0])
        )
    result = Result(spec, manifest, inputs, findings, holds.caveat(held), notes)
    return result, Outcome(
        key=result.key,
        holds=held,
        doubtful=bool(prediction.doubts),
        inputs={name: each.source.key for name, each in inputs.items()},
        left_out=unreadable | {loaded[at].source.key: w for at, w in prediction.left_out.items()},
        notes=notes,
        files=(),
        measurements=tuple(finding.measurement for finding in findings),
        frames=len(result.frames),
        timings=timings,
    )


def _inputs(prediction: Prediction, loaded: Sequence[LoadedSource]) -> dict[str, LoadedSource]:
    """Return the source that was used as each input. The one that the masks lie on is first."""
    used = sorted(prediction.inputs.items(), key=lambda each: each[1] != prediction.reference)
    return {name: loaded[at] for name, at in used}


def _holds(
    spec: JobSpec,
    manifest: Manifest,
    prediction: Prediction,
    loaded: Sequence[LoadedSource],
    unreadable: dict[str, str],
) -> Holds:
    """Collect the holds of a result.

    An incomplete series that was not used holds it too, if one of the model's inputs was left
    unfilled.
    """
    found, is_open = spec.holds, len(prediction.inputs) < len(manifest.inputs)

    def lacking(label: str, why: str | None) -> Holds:
        lack = holds.of_lacking_input(why)
        return holds.of_series(label, lack) if len(spec.sources) > 1 else lack

    for source in spec.sources:
        found += lacking(source.label, unreadable.get(source.key))
    for at, each in enumerate(loaded):
        is_used, is_whole = (
            at in prediction.inputs.values(),
            not holds.is_incomplete(each.source.holds),
        )
        if is_used or (is_open and not is_whole):
            found += each.source.holds
        if is_used and is_whole and isinstance(each.image, Volume):
            found += lacking(each.source.label, cut_short(each.image, manifest))
    return found + holds.of_doubts((doubt.code, doubt.message) for doubt in prediction.doubts)


@contextmanager
def _timed(timings: dict[str, float], stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    timings[stage] = time.perf_counter() - start
