"""Telling whether a SEG is a person's correction of a result, and by how much it differs."""

from collections.abc import Sequence

from dicom_node import logs
from dicom_node.errors import unforeseen
from dicom_node.planning.comparison import (
    Agreement,
    CorrectionAnswer,
    CorrectionRequest,
    KeptResult,
)
from dicom_node.process.on_demand import answer_requests
from dicom_node.reader.errors import UnreadableError
from dicom_node.reader.instance import read_instance
from dicom_node.reader.segmentations import Segmentation
from dicom_node.spool.masks import keep_masks
from dicom_node.worker.agreement import agreements, segments_of

NO_TRUTH = {
    "node": "it is the node's own output, unedited",
    "software": "another program made it, with no sign of a person",
}

Segs = list[Segmentation]


def answer(line: str) -> str:
    try:
        found = compare(CorrectionRequest.model_validate_json(line))
    except UnreadableError as error:
        found = CorrectionAnswer(state="unmatched", reason=str(error))
    except Exception as error:  # noqa: BLE001 - the request's boundary: the next one must run
        found = CorrectionAnswer(state="unmatched", reason=unforeseen(error))
    return found.model_dump_json()


def compare(request: CorrectionRequest) -> CorrectionAnswer:
    """Compare a SEG with the results of its study. Raises UnreadableError if it can't be read."""
    seg, results = Segmentation(read_instance(request.seg)), request.results
    every = ([Segmentation(read_instance(path)) for path in each.segs] for each in results)
    ours = {at: own for at, own in enumerate(every) if _is_about(seg, own[0], results[at])}
    live = {at: own for at, own in ours.items() if not results[at].is_shadow}
    if (author := seg.author(each for own in live.values() for each in own)) != "person":
        restore_to = request.restore_to if author == "node" else None
        if restore_to:
            keep_masks(request.seg, restore_to)
        return CorrectionAnswer(state="ignored", reason=NO_TRUTH[author], restored=bool(restore_to))

    sent = [(own, results[at].day) for at, own in live.items() if results[at].was_sent]
    shown = _labels_shown(seg, sent)
    found, why = {}, "the node keeps no result of its images for this patient ID"
    for at, own in ours.items():
        if not any(seg.matched(segments := segments_of(own))):
            why = f"it has none of the segments {', '.join(each.label for each in segments)}"
            continue
        try:
            found[at] = agreements(own, [seg], shown)
        except UnreadableError as error:
            why = str(error)
    if any(_is_a_copy(found[at]) for at in found.keys() & live.keys()):
        return CorrectionAnswer(state="ignored", reason=NO_TRUTH["node"])
    if found.keys().isdisjoint(live):
        return CorrectionAnswer(state="unmatched", reason=why)
    return CorrectionAnswer(state="matched", agreements=found)


def _is_about(seg: Segmentation, own: Segmentation, result: KeptResult) -> bool:
    """Whether it is drawn on the result's images, or on another of the series that were used."""
    return _is_on(seg, own) or bool(seg.source_series & (set(result.series) - own.source_series))


def _is_on(seg: Segmentation, own: Segmentation) -> bool:
    """Whether two SEGs lie on the same images.

    The most exact reference that `seg` has decides, since one series may hold both eyes.
    """
    if seg.source_instances:
        return bool(seg.source_instances & own.source_instances)
    if seg.source_series:
        return bool(seg.source_series & own.source_series)
    space, own_space = (each.instance.header.text("FrameOfReferenceUID") for each in (seg, own))
    return bool(space) and space == own_space


def _labels_shown(seg: Segmentation, results: Sequence[tuple[Segs, str]]) -> set[str]:
    """The segments that its editor began with, so that any which it lacks was deleted.

    A later result may have more, and each of several label maps has only some. Each result
    comes with its day, since a SEG that is older, and not a copy of the node's, owes it nothing.
    """
    day = "" if seg.is_from_the_node else seg.created[0]
    on_its_images = [own for own, made in results if _is_on(seg, own[0]) and (day or made) >= made]
    tracked = [own for own, _ in results if any(_tracking(seg) & _tracking(each) for each in own)]
    labels = [
        {s.label for each in own if any(seg.matched(segments_of([each]))) for s in each.segments}
        for own in tracked or on_its_images
    ]
    return set.intersection(*filter(None, labels)) if any(labels) else set()


def _tracking(seg: Segmentation) -> set[str]:
    return {each.item.text("TrackingUID") for each in seg.segments} - {""}


def _is_a_copy(found: Sequence[Agreement]) -> bool:
    """Whether the masks are the node's own.

    Nobody draws the very same pixels, but a viewer may save them on a grid of its own.
    """
    return {each.dice for each in found} - {None} == {100}


if __name__ == "__main__":
    logs.configure()
    answer_requests(answer)
