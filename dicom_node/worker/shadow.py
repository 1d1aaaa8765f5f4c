"""Running a shadow model on a job's images. Only its masks are kept, and nothing can be sent."""

from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from dicom_node import logs
from dicom_node.errors import unforeseen
from dicom_node.planning.comparison import ShadowAnswer, ShadowRequest
from dicom_node.planning.outcome import JobError
from dicom_node.process.on_demand import answer_requests
from dicom_node.reader.errors import UnreadableError
from dicom_node.reader.instance import read_instance
from dicom_node.reader.segmentations import Segmentation
from dicom_node.spool.folder import spool_root
from dicom_node.spool.masks import Masks, keep_masks
from dicom_node.worker.agreement import agreements
from segmentation.bundle import BundleError, find_bundle

if TYPE_CHECKING:
    from dicom_node.job import LoadedModel

MODELS_KEPT = 4

Loader = Callable[[Path, str], "LoadedModel"]


def answer(load: Loader, line: str) -> str:
    """Answer one request.

    `load` returns the model in a folder, which should have the given digest.
    """
    try:
        request = ShadowRequest.model_validate_json(line)
        found = _run(request, load(request.bundle, request.spec.digest))
    except (JobError, BundleError) as error:
        found = ShadowAnswer(note=str(error))
    except Exception as error:  # noqa: BLE001 - the request's boundary: the next one must run
        found = ShadowAnswer(note=unforeseen(error))
    return found.model_dump_json()


def _run(request: ShadowRequest, model: "LoadedModel") -> ShadowAnswer:
    from dicom_node.job import run_job

    root, masks = spool_root(request.data_dir), Masks(request.data_dir)
    outcome = run_job(request.spec, model, root=root, out=request.folder, forms=["viewer"])
    kept = list(map(masks.path, outcome.seg_uids))
    for file, path in zip(outcome.files, kept, strict=True):
        keep_masks(request.folder / file.name, path)
    made = ShadowAnswer(segs=outcome.seg_uids, doubtful=outcome.doubtful)
    try:
        own, live = (
            [Segmentation(read_instance(p)) for p in each] for each in (kept, request.live)
        )
        found = agreements(own, live)
    except UnreadableError as error:
        return made.model_copy(update={"note": f"it can't be compared: {error}"})
    note = "" if found else "the two results have no segment in common"
    return made.model_copy(update={"agreements": found, "note": note})


def _load(folder: Path, _digest: str) -> "LoadedModel":
    from dicom_node.job import LoadedModel  # takes seconds: by now this process follows its parent

    return LoadedModel(find_bundle(folder))


if __name__ == "__main__":
    logs.configure()
    answer_requests(partial(answer, lru_cache(MODELS_KEPT)(_load)))
