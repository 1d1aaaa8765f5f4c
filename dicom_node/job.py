"""The whole job: a stack's files in, its result's files out."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from dicom_node.planning.coverage import cut_short
from dicom_node.planning.order import JobError, Order, Outcome
from dicom_node.reader.errors import UnreadableError
from dicom_node.reader.load import load_image
from dicom_node.results.result import Finding, Result
from dicom_node.results.stamp import load_standard
from dicom_node.results.write import write_result
from dicom_node.sources import read_frames
from segmentation.bundle import Bundle
from segmentation.model import Model, Prediction
from segmentation.volume import Volume

REVIEW = "its route holds every result for review"

_models: dict[str, Model] = {}


def run_job(order: Order, bundle: Bundle, *, root: Path, out: Path) -> Outcome:
    """Segment the order's stack, whose paths start at `root`, and write the result into `out`."""
    if bundle.digest != order.digest:
        raise JobError(f"the model {order.model} here is not the one that the job was planned for")
    if not order.releasable:
        return Outcome(hold=order.hold, frames=len(order.frames))
    manifest, timings = bundle.manifest, dict[str, float]()
    with _timed(timings, "read"):
        try:
            frames = read_frames(order.frames, root=root)
            image = load_image(frames)
        except UnreadableError as error:
            raise JobError(str(error)) from error
        partial = cut_short(image, manifest) if isinstance(image, Volume) else None
    with _timed(timings, "segment"):
        prediction = _predict(bundle, image)
    with _timed(timings, "encode"):
        findings = _findings(order, bundle, prediction)
        caveat = order.caveat or (partial and "INCOMPLETE") or (prediction.doubt and "DOUBTFUL")
        result = Result(order, manifest, frames, image, findings, prediction.field, caveat)
        files = write_result(result, out)
    doubts = "; ".join(filter(None, [order.hold or partial, prediction.doubt]))
    return Outcome(
        hold=doubts or (REVIEW if order.review else None),
        doubtful=prediction.doubt is not None,
        files=files,
        measurements=result.measurements,
        frames=len(frames),
        timings=timings,
    )


def warm_up(bundle: Bundle) -> None:
    """Load what a job needs now, so that the first one doesn't wait for it."""
    load_standard()
    if bundle.digest not in _models:
        _models[bundle.digest] = Model.load(bundle)


def _predict(bundle: Bundle, image: np.ndarray | Volume) -> Prediction:
    warm_up(bundle)
    try:
        return _models[bundle.digest].segment(image)
    except ValueError as error:
        raise JobError(f"the model can't take this image: {error}") from error


def _findings(order: Order, bundle: Bundle, prediction: Prediction) -> list[Finding]:
    """The segments that the order asks for; a photograph's masks become stacks of one frame."""
    masks = prediction.masks if prediction.masks.ndim == 4 else prediction.masks[:, None]
    return [Finding(bundle.manifest.segments[at], masks[at]) for at in order.outputs.segments]


@contextmanager
def _timed(timings: dict[str, float], stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    timings[stage] = time.perf_counter() - start
