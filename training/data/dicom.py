"""DICOM images with their SEGs, in any folders and under any names."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pydicom
from highdicom.color import CIELabColor

from dicom_node.reader.errors import NotDicomError, UnreadableError
from dicom_node.reader.instance import Instance, read_instance
from dicom_node.reader.load import load_image
from dicom_node.reader.splitting import stacks_of
from dicom_node.reader.stack import Stack
from training.data.cases import Case, Labelled
from training.data.dataset import Dataset
from training.data.dicom_labels import draw, named_segments
from training.errors import TrainingError, refuse
from training.progress import console
from training.recipe import Settings

BROKEN = (AttributeError, KeyError, OSError, RuntimeError, ValueError, UnreadableError)


def read_dicom(folder: Path, name: str) -> Dataset:
    """A case for each stack or photograph that a SEG refers to, read as the node reads it.

    Where several SEGs give one image a segment of the same label the newest counts, so a
    correction replaces the result that it corrects.
    """
    instances = list(_instances(folder))
    segs = sorted((each for each in instances if each.modality == "SEG"), key=_created)
    stacks = list(stacks_of(each for each in instances if each.has_pixels and not each.is_result))
    labelled = _by_source(segs, stacks)
    _name_unlabelled(stacks, labelled)
    described = {
        label: item for seg in segs for label, item in named_segments(seg.header.dataset).items()
    }
    cases = tuple(
        Case(
            str(own[-1].path.relative_to(folder)),
            stack.first.text("PatientID") or stack.first.text("StudyInstanceUID"),
            partial(_read_case, stack, own, list(described)),
        )
        for stack, own in labelled.items()
    )
    segments = [_segment(value, *pair) for value, pair in enumerate(described.items(), start=1)]
    modalities = {stack.first.instance.modality for stack in labelled} - {""}
    return Dataset(name, cases, (), segments, tuple(sorted(modalities)))


def _instances(folder: Path) -> Iterator[Instance]:
    for path in sorted(filter(Path.is_file, folder.rglob("[!.]*"))):
        try:
            yield read_instance(path)
        except NotDicomError:
            continue
        except UnreadableError as error:
            raise TrainingError(f"{path}: {error}") from error


def _created(seg: Instance) -> tuple[str, str]:
    return seg.header.text("ContentDate"), seg.header.text("ContentTime")


def _by_source(segs: list[Instance], stacks: list[Stack]) -> dict[Stack, list[Instance]]:
    """The SEGs of each stack. A SEG may name only the slices that it marks."""
    holders = defaultdict(set)
    for stack in stacks:
        for instance in stack.instances:
            holders[instance.sop_uid].add(stack)
    labelled, problems = defaultdict(list), []
    for seg in segs:
        uids = {
            item.text("ReferencedSOPInstanceUID")
            for reference in seg.header.items("ReferencedSeriesSequence")
            for item in reference.items("ReferencedInstanceSequence")
        }
        if not uids or not uids <= holders.keys() or not seg.header.items("SegmentSequence"):
            problems.append(f"{seg.path} names no segments, or images that are not here")
            continue
        stack, *others = set.union(*(holders[uid] for uid in uids))
        if flaw := "they are not one stack" if others else stack.flaw:
            problems.append(f"the images of {seg.path} can't be used: {flaw}")
        labelled[stack].append(seg)
    refuse(problems)
    return labelled


def _name_unlabelled(stacks: list[Stack], labelled: dict[Stack, list[Instance]]) -> None:
    """A study without a SEG is a mistake; its other series are only left out."""
    studies = {stack.first.text("StudyInstanceUID") for stack in labelled}
    unused = {s.first.instance.series_uid: s.first for s in stacks if s not in labelled}.values()
    lacking = [frame for frame in unused if frame.text("StudyInstanceUID") not in studies]
    refuse([f"the series of {frame.instance.path} has no SEG" for frame in lacking])
    for frame in unused:
        console.print(f"Left out, as no SEG refers to it: {frame.instance.path} and its like")


def _segment(value: int, label: str, item: pydicom.Dataset) -> Settings:
    segment: Settings = {"label": label, "values": [value]}
    for key in ("category", "type"):
        code = (item.get(f"SegmentedProperty{key.title()}CodeSequence") or [pydicom.Dataset()])[0]
        parts = [code.get(k) for k in ("CodeValue", "CodingSchemeDesignator", "CodeMeaning")]
        if all(parts):
            segment[key] = dict(zip(("value", "scheme", "meaning"), parts, strict=True))
    if colour := item.get("RecommendedDisplayCIELabValue"):
        segment["colour"] = list(CIELabColor.from_dicom_value(colour).to_rgb(clip=True))
    return segment


def _read_case(stack: Stack, segs: list[Instance], labels: list[str]) -> Labelled:
    newest = {label: seg.path for seg in segs for label in named_segments(seg.header.dataset)}
    try:
        image = load_image(stack.frames)
        layers = [
            draw(path, label, image) * np.min_scalar_type(value).type(value)
            for value, label in enumerate(labels, start=1)
            if (path := newest.get(label))
        ]
        return Labelled((image,), np.stack(layers))
    except BROKEN as error:
        reason = str(error).splitlines()[0]
        raise TrainingError(f"{segs[-1].path} can't be used: {reason}") from error
