"""The whole job: the files of a stack or a study in, its result's files out."""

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
from dicom_node.results.modules import load_standard
from dicom_node.results.result import Finding, Result
from dicom_node.results.write import FORMS, write_result
from dicom_node.sources import LoadedSource, load_sources
from segmentation.bundle import Bundle
from segmentation.manifest import CONTRAST_INPUT, Manifest
from segmentation.segmenter import Candidate, Prediction, Segmenter, load_segmenter
from segmentation.volume import Volume


@dataclass
class LoadedModel:
    """A bundle with its weights in memory, which serves whatever becomes of its folder."""

    bundle: Bundle
    segmenter: Segmenter = field(init=False)

    def __post_init__(self) -> None:
        load_standard()  # now, so that the first job doesn't wait for it
        self.segmenter = load_segmenter(self.bundle)


def run_job(
    spec: JobSpec, model: LoadedModel, *, root: Path, out: Path, forms: Sequence[Form] = FORMS
) -> Outcome:
    """Segment the spec's sources, whose paths start at `root`, and write the result into `out`."""
    if model.bundle.digest != spec.digest:
        raise JobError(f"the model {spec.model} here is not the one that the job was planned for")
    manifest, timings = model.bundle.manifest, dict[str, float]()
    with _timed(timings, "read"):
        loaded, unreadable = load_sources(spec.sources, root=root)
    with _timed(timings, "segment"):
        prediction = _predict(model.segmenter, loaded)
    with _timed(timings, "encode"):
        inputs = _inputs(prediction, loaded)
        held = _holds(spec, manifest, prediction, loaded, unreadable)
        findings, notes = _findings(manifest, prediction, inputs)
        result = Result(
            spec, manifest, inputs, findings, prediction.field, holds.caveat(held), notes
        )
        files = write_result(result, out, forms)
    return Outcome(
        key=result.key,
        holds=held,
        doubtful=bool(prediction.doubts),
        inputs={name: each.source.key for name, each in inputs.items()},
        left_out=unreadable | {loaded[at].source.key: w for at, w in prediction.left_out.items()},
        notes=notes,
        files=files,
        measurements=result.measurements,
        frames=len(result.frames),
        timings=timings,
    )


def _predict(segmenter: Segmenter, loaded: Sequence[LoadedSource]) -> Prediction:
    try:
        return segmenter.segment([Candidate(each.image, each.source.inputs) for each in loaded])
    except ValueError as error:
        raise JobError(f"the model can't take this image: {error}") from error


def _inputs(prediction: Prediction, loaded: Sequence[LoadedSource]) -> dict[str, LoadedSource]:
    """What was used as each input, with the one that the masks lie on first."""
    used = sorted(prediction.inputs.items(), key=lambda each: each[1] != prediction.reference)
    return {name: loaded[at] for name, at in used}


def _holds(
    spec: JobSpec,
    manifest: Manifest,
    prediction: Prediction,
    loaded: Sequence[LoadedSource],
    unreadable: dict[str, str],
) -> Holds:
    """An incomplete series that was not used counts while an input is left open."""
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


def _findings(
    manifest: Manifest, prediction: Prediction, inputs: dict[str, LoadedSource]
) -> tuple[list[Finding], tuple[str, ...]]:
    """The segments that these inputs can show, and a note on any that they cannot."""
    if len(manifest.inputs) > 1:
        enhanced, why = CONTRAST_INPUT in inputs, "no T1 with contrast is among the inputs"
    else:
        enhanced = next(iter(inputs.values())).source.enhanced
        why = "the header does not show a contrast-enhanced series"
    masks = prediction.masks if prediction.masks.ndim == 4 else prediction.masks[:, None]
    every = list(map(Finding, manifest.segments, masks))
    kept = [finding for finding in every if enhanced or not finding.segment.needs_contrast]
    if not kept:
        raise JobError(f"every segment of the model needs contrast, and {why}")
    labels = " and ".join(finding.segment.label for finding in every if finding not in kept)
    return kept, (f"{labels} left out: {why}",) if labels else ()


@contextmanager
def _timed(timings: dict[str, float], stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    timings[stage] = time.perf_counter() - start
