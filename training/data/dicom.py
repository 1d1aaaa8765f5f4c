"""DICOM images with their SEGs: in any folders and under any names, or as the node exports them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydantic import BaseModel, ValidationError

from dicom_node.reader.errors import NotDicomError, UnreadableError
from dicom_node.reader.instance import Instance, read_instance
from dicom_node.reader.load import load_image
from dicom_node.reader.segmentations import Segmentation, spelling
from dicom_node.reader.sequences import shows_enhancement
from dicom_node.reader.splitting import grouped, stacks_of
from dicom_node.reader.stack import Stack
from segmentation.bundle import first_problem
from segmentation.manifest import Segment
from training.data.cases import Case, Labelled
from training.data.dataset import Dataset, Target
from training.data.dicom_labels import Numbers, Truth, described, numbered, truth_among
from training.data.dicom_studies import as_identified, as_recorded
from training.errors import TrainingError, refuse
from training.progress import console, tracked

RECORD = "case.json"
NO_TRUTH = "the node's own output, which nobody has corrected, is no truth"


class JobRecord(BaseModel):
    """What ``dicom-node corrections export`` says of a case's folder.

    Attributes:
        inputs: The UID of the series that was each input.
        segments: The labels that the result had, and that a person could therefore correct.
        corrected: The UIDs of the SEGs that the node has found to be a person's.
        approved: The UIDs of the node's own SEGs that a reviewer released.
    """

    inputs: dict[str, str] = {}
    segments: list[str] | None = None
    corrected: list[str] = []
    approved: list[str] = []


@dataclass(frozen=True)
class LabelledStack:
    """A stack with its truth, and the stacks and record that lie with it."""

    name: str
    stack: Stack
    truth: Truth
    others: list[Stack]
    record: JobRecord


def read_dicom(folder: Path, name: str, target: Target | None = None) -> Dataset:
    """A case for each stack or photograph that has a SEG, read as the node reads it.

    With a ``target``, the cases have that model's segments and inputs.
    """
    model = target.segments if target else ()
    found = _labelled_stacks(folder, model)
    segs = [seg for each in found for seg in each.truth.segs]
    segments = [{"label": each.label, "values": [at]} for at, each in enumerate(model, start=1)]
    segments = segments or described(segs)
    labels = [str(segment["label"]) for segment in segments]
    cases = []
    for each in tracked(found, "Listing"):
        with _naming(each.name):
            numbers = [numbered(seg, labels, model) for seg in each.truth.segs]
            if case := _case(each, labels, numbers, target):
                cases.append(case)
    if found and not cases:
        raise TrainingError(f"no case in {folder} suits the model")
    channels = tuple(dict.fromkeys(name for case in cases for name in case.channels))
    modalities = {each.stack.first.instance.modality for each in found} - {""}
    return Dataset(
        name, tuple(cases), channels, segments, tuple(sorted(modalities)), has_patient_ids=True
    )


def _labelled_stacks(folder: Path, model: Sequence[Segment]) -> list[LabelledStack]:
    """Each exported case is read on its own, as two jobs may have used the same images."""
    homes = {path.parent for path in folder.rglob(RECORD)}
    parts = grouped(
        instances_in(folder), lambda each: next((p for p in each.path.parents if p in homes), None)
    )
    found, uncorrected = [], 0
    for home, instances in parts.items():
        record = _record(home / RECORD) if home else JobRecord()
        stacks = list(
            stacks_of(each for each in instances if each.has_pixels and not each.is_result)
        )
        labelled = _by_source([Segmentation(i) for i in instances if i.modality == "SEG"], stacks)
        _refuse_studies_without_a_seg(stacks, labelled)
        for stack, segs in labelled.items():
            with _naming(str(segs[0].instance.path)):
                truth = truth_among(
                    segs, stack, model, corrected=record.corrected, approved=record.approved
                )
            if truth is None:
                uncorrected += 1
                continue
            is_named_by_its_folder = home and home != folder and len(labelled) == 1
            path = home if home and is_named_by_its_folder else truth.segs[0].instance.path
            found.append(LabelledStack(str(path.relative_to(folder)), stack, truth, stacks, record))
    if uncorrected and not found:
        raise TrainingError(f"{folder} has no SEG that a person made or edited: {NO_TRUTH}")
    if uncorrected:
        console.print(f"Left out, as {NO_TRUTH}: {uncorrected} cases")
    return found


def instances_in(folder: Path) -> Iterator[Instance]:
    """The DICOM objects in a folder and its subfolders."""
    for path in sorted(filter(Path.is_file, folder.rglob("[!.]*"))):
        try:
            yield read_instance(path)
        except NotDicomError:
            continue
        except UnreadableError as error:
            raise TrainingError(f"{path}: {error}") from error


def _record(path: Path) -> JobRecord:
    try:
        return JobRecord.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise TrainingError(f"{path}: {first_problem(error)}") from error


def _by_source(segs: list[Segmentation], stacks: list[Stack]) -> dict[Stack, list[Segmentation]]:
    """The SEGs of each stack. A SEG may name only the slices that it marks, or only a series."""
    holders = defaultdict(set)
    for stack in stacks:
        for instance in stack.instances:
            holders[instance.sop_uid].add(stack)
            holders[instance.series_uid].add(stack)
    labelled, problems = defaultdict(list), []
    for seg in segs:
        uids, path = seg.source_instances or seg.source_series, seg.instance.path
        if not uids or not uids <= holders.keys() or not seg.segments:
            problems.append(f"{path} names no segments, or images that are not here")
            continue
        stack, *others = set.union(*(holders[uid] for uid in uids))
        if flaw := "they are not one stack" if others else stack.flaw:
            problems.append(f"the images of {path} can't be used: {flaw}")
        labelled[stack].append(seg)
    refuse(problems)
    return labelled


def _refuse_studies_without_a_seg(
    stacks: list[Stack], labelled: dict[Stack, list[Segmentation]]
) -> None:
    studies = {stack.first.text("StudyInstanceUID") for stack in labelled}
    firsts = {stack.first.instance.series_uid: stack.first for stack in stacks}.values()
    lacking = [frame for frame in firsts if frame.text("StudyInstanceUID") not in studies]
    refuse([f"the series of {frame.instance.path} has no SEG" for frame in lacking])


def _case(
    found: LabelledStack, labels: list[str], numbers: list[Numbers], target: Target | None
) -> Case | None:
    """Make a case of a labelled stack.

    If it has nothing for the target, print why and return None.
    """
    stack, truth = found.stack, found.truth
    known = _known(found, labels, numbers, target)
    inputs = _inputs(found, target) if known else {}
    if stack not in inputs.values():
        own = ", ".join(each.label for seg in truth.segs for each in seg.segments)
        why = f"marks none of the model's segments that it can show, only {own}"
        console.print(f"Left out: {found.name} {'lies on no input of the model' if known else why}")
        return None
    numbers = [
        [own * (label in known) for label, own in zip(labels, each, strict=True)]
        for each in numbers
    ]
    values = {label: [labels.index(label) + 1] for label in known}
    return Case(
        found.name,
        stack.first.text("PatientID") or stack.first.text("StudyInstanceUID"),
        partial(_read_case, found, list(inputs.values()), numbers),
        channels=tuple(filter(None, inputs)),
        values=values if target or known != labels else None,
        is_approved=truth.is_approved,
    )


def _known(
    found: LabelledStack, labels: list[str], numbers: list[Numbers], target: Target | None
) -> list[str]:
    """The segments that the case marks, or shows to be empty."""
    marked = [label for at, label in enumerate(labels) if any(each[at] for each in numbers)]
    if (offered := found.record.segments) is None:
        offered = [
            label for label in labels if marked and spelling(label) not in found.truth.unreviewed
        ]
    hidden = []
    if target and len(target.inputs) == 1 and not shows_enhancement(found.stack.first):
        hidden = [segment.label for segment in target.segments if segment.needs_contrast]
    return [label for label in labels if label in (*marked, *offered) and label not in hidden]


def _inputs(found: LabelledStack, target: Target | None) -> dict[str, Stack]:
    """The stacks of a study by their inputs' names, or else the labelled one under no name."""
    recorded = as_recorded(found.stack, found.others, found.record.inputs)
    if target is None:
        return {"": found.stack} if "image" in recorded or not recorded else recorded
    if len(target.inputs) == 1 or found.stack.dimensions == 2:
        return {"": found.stack}
    recorded = {name: stack for name, stack in recorded.items() if name in target.inputs}
    if found.stack in recorded.values():
        return recorded
    return as_identified(found.stack, found.others, target.inputs, target.segmenter)


def _read_case(found: LabelledStack, stacks: list[Stack], numbers: Sequence[Numbers]) -> Labelled:
    with _naming(found.name):
        images = tuple(load_image(stack.frames) for stack in stacks)
        return Labelled(images, found.truth.layers(found.stack, numbers), stacks.index(found.stack))


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except (UnreadableError, ValueError) as error:
        raise TrainingError(f"{name} can't be used: {error}") from error
