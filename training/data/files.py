"""Cases of plain files, with the check that a label fits its image."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from segmentation.files.formats import read_file
from segmentation.files.image_file import FileError, ImageFile
from segmentation.files.names import VOLUMES as VOLUMES
from segmentation.files.names import stem_of, suffix_of
from segmentation.files.pictures import Picture, upright
from segmentation.segmenter import Image
from training.data.cases import Case, Labelled, difference, planes, unmarked
from training.errors import TrainingError

SAME_PATIENT = re.compile(r"((?<=\d)[LR]|[_-](L|R|OD|OS|left|right|visit\d+))$", re.IGNORECASE)


def image_files(folder: Path) -> dict[str, Path]:
    """A folder's pictures and volumes by stem, less hidden files such as macOS's ``._`` copies."""
    found: dict[str, Path] = {}
    for path in sorted(folder.glob("[!.]*")):
        if suffix_of(path) and (other := found.setdefault(stem_of(path), path)) != path:
            raise TrainingError(f"{other} and {path.name} have the same stem")
    return found


def file_case(
    name: str, images: Sequence[Path], label: Path | None, outline: Path | None = None
) -> Case:
    """A case whose channels are in one file or several; with no ``label``, nothing is marked.

    Left and right eyes share a patient, as do numbered visits.
    """
    return Case(name, SAME_PATIENT.sub("", name), partial(_read_labelled, images, label, outline))


def read_image(path: Path) -> Image:
    """A volume, or (rows, columns, samples) for a picture or a single slice."""
    return _read(path).image


def _read(path: Path) -> ImageFile:
    try:
        return read_file(path)
    except FileError as error:
        raise TrainingError(f"{path} can't be read: {error}") from error


def _read_labelled(paths: Sequence[Path], label: Path | None, outline: Path | None) -> Labelled:
    files = list(map(_read, paths))
    images = tuple(file.image for file in files)
    labelled = unmarked(images)
    if label:
        marks = _read_marks(label, files[0])
        problems = [difference(channel, marks) for channel in labelled.channels]
        if all(problems):
            raise TrainingError(f"{label} doesn't match {paths[0].name}: {problems[0]}")
        labelled = Labelled(images, _whole_numbers(planes(marks), label), problems.index(None))
    if outline:
        organ = read_image(outline)
        if problem := difference(labelled.channels[labelled.reference], organ):
            raise TrainingError(f"{outline} doesn't match the labelled image: {problem}")
        labelled = replace(labelled, outline=planes(organ)[0] > 0)
    return labelled


def _read_marks(path: Path, of: ImageFile) -> Image:
    """A label file: palette indices stay indices, and a colour becomes the number 0xRRGGBB."""
    file = _read(path)
    if not (isinstance(file, Picture) and isinstance(marks := file.image, np.ndarray)):
        return file.image
    if (marks == marks[..., :1]).all():
        marks = marks[..., :1]
    else:
        marks = (marks @ [1 << 16, 1 << 8, 1] if file.indices is None else file.indices)[..., None]
    if isinstance(of, Picture) and of.orientation and not file.orientation:
        return _turned_to_fit(marks, of, path)
    return marks


def _turned_to_fit(marks: np.ndarray, picture: Picture, path: Path) -> np.ndarray:
    """Labels may have been drawn on a turned picture as it is shown, or as it is stored."""
    turned = upright(marks, picture.orientation)
    if turned.shape == marks.shape:
        raise TrainingError(
            f"{path} may lie either way on its image, which has an EXIF orientation; "
            "save the image without one, as it was seen when it was labelled"
        )
    return marks if difference(picture.image, turned) else turned


def _whole_numbers(marks: np.ndarray, path: Path) -> np.ndarray:
    whole = np.rint(marks) if marks.dtype.kind == "f" else marks
    if whole.min() < 0 or (whole is not marks and not np.abs(whole - marks).max() < 0.01):
        raise TrainingError(f"{path} holds values that are not whole numbers from 0")
    return whole.astype(np.min_scalar_type(int(whole.max())), copy=False)
