"""DICOM images with their SEGs, in any folders and under any names."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pydicom
from highdicom.color import CIELabColor
from pydicom.errors import InvalidDicomError

from training.data.dataset import Case, Dataset, Labelled
from training.data.dicom_images import Header, is_stack, read_source
from training.data.dicom_labels import draw, named_segments
from training.errors import TrainingError, refuse
from training.progress import console
from training.recipe import Settings

Headers = list[Header]
BROKEN = (AttributeError, EOFError, KeyError, OSError, RuntimeError, ValueError)


def read_dicom(folder: Path, name: str) -> Dataset:
    """A case for each stack or photograph that a SEG refers to.

    Where several SEGs give one image a segment of the same label the newest counts, so a
    correction replaces the result that it corrects.
    """
    headers = list(_headers(folder))
    segs = sorted((h for h in headers if h.get("Modality") == "SEG"), key=_created)
    images = {h.SOPInstanceUID: h for h in headers if "Rows" in h and h.get("Modality") != "SEG"}
    labelled = _by_source(segs, images)
    _name_unlabelled(images, {uid for uids in labelled for uid in uids})
    described = {label: item for seg in segs for label, item in named_segments(seg).items()}
    cases = tuple(
        Case(
            str(Path(own[-1].filename).relative_to(folder)),
            str(images[uids[0]].get("PatientID") or images[uids[0]].StudyInstanceUID),
            partial(_read_case, [images[uid] for uid in uids], own, list(described)),
        )
        for uids, own in labelled.items()
    )
    segments = [_segment(value, *pair) for value, pair in enumerate(described.items(), start=1)]
    modalities = {images[uids[0]].get("Modality") for uids in labelled} - {None, ""}
    return Dataset(name, cases, (), segments, tuple(sorted(modalities)))


def _headers(folder: Path) -> Iterator[Header]:
    for path in sorted(filter(Path.is_file, folder.rglob("[!.]*"))):
        try:
            header = pydicom.dcmread(path, stop_before_pixels=True)
        except InvalidDicomError:
            continue
        except BROKEN as error:
            raise TrainingError(f"{path} can't be read: {error}") from error
        if "SOPInstanceUID" in header and "SeriesInstanceUID" in header:
            yield header


def _created(seg: Header) -> tuple[str, str]:
    return str(seg.get("ContentDate") or ""), str(seg.get("ContentTime") or "")


def _by_source(segs: Headers, images: dict[str, Header]) -> dict[tuple[str, ...], Headers]:
    """The SEGs of each image or stack. A SEG may name only the slices that it marks."""
    series = defaultdict(list)
    for image in images.values():
        series[image.SeriesInstanceUID].append(image)
    labelled, problems = defaultdict(list), []
    for seg in segs:
        uids = {
            item.ReferencedSOPInstanceUID
            for reference in seg.get("ReferencedSeriesSequence", [])
            for item in reference.get("ReferencedInstanceSequence", [])
        }
        if not uids or not uids <= images.keys() or not seg.get("SegmentSequence"):
            problems.append(f"{seg.filename} names no segments, or images that are not here")
            continue
        whole = series[images[min(uids)].SeriesInstanceUID]
        uids = {image.SOPInstanceUID for image in whole} if is_stack(whole) else uids
        labelled[tuple(sorted(uids))].append(seg)
    refuse(problems)
    return labelled


def _name_unlabelled(images: dict[str, Header], used: set[str]) -> None:
    """A study without a SEG is a mistake; its other series are only left out."""
    studies = {images[uid].get("StudyInstanceUID") for uid in used}
    unused = {h.SeriesInstanceUID: h for uid, h in images.items() if uid not in used}.values()
    lacking = [h for h in unused if h.get("StudyInstanceUID") not in studies]
    refuse([f"the series of {header.filename} has no SEG" for header in lacking])
    for header in unused:
        console.print(f"Left out, as no SEG refers to it: {header.filename} and its like")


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


def _read_case(sources: Headers, segs: Headers, labels: list[str]) -> Labelled:
    newest = {label: seg.filename for seg in segs for label in named_segments(seg)}
    try:
        image = read_source(sources)
        opened = {path: pydicom.dcmread(path) for path in set(newest.values())}
        layers = [
            draw(opened[path], label, image) * np.min_scalar_type(value).type(value)
            for value, label in enumerate(labels, start=1)
            if (path := newest.get(label))
        ]
        return Labelled(image, np.stack(layers))
    except BROKEN as error:
        reason = str(error).splitlines()[0]
        raise TrainingError(f"{segs[-1].filename} can't be used: {reason}") from error
