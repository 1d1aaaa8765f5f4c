"""Read pictures and volumes from files, and check that a label fits its image."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import PIL.Image
import SimpleITK as sitk

from segmentation.segmenter import Image
from segmentation.volume import Volume
from training.data.cases import Case, Labelled, difference, planes, unmarked
from training.errors import TrainingError

PICTURES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm")
VOLUMES = (".nii.gz", ".nii", ".nrrd", ".mha", ".mhd")
SAME_PATIENT = re.compile(r"((?<=\d)[LR]|[_-](L|R|OD|OS|left|right|visit\d+))$", re.IGNORECASE)


def image_files(folder: Path) -> dict[str, Path]:
    """A folder's pictures and volumes by stem, less hidden files such as macOS's ``._`` copies."""
    found: dict[str, Path] = {}
    for path in sorted(folder.glob("[!.]*")):
        ending = next((end for end in PICTURES + VOLUMES if path.name.lower().endswith(end)), None)
        if ending and (other := found.setdefault(path.name[: -len(ending)], path)) != path:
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
    try:
        if path.name.lower().endswith(VOLUMES):
            return _from_itk(sitk.ReadImage(path))
        with PIL.Image.open(path) as picture:
            if picture.format == "TIFF" and getattr(picture, "n_frames", 1) > 1:
                raise ValueError("it has several pages; save a volume as NIfTI, with its spacing")
            deep = picture.mode.startswith(("I", "F"))
            mode = "L" if picture.mode in ("1", "L", "LA") else "RGB"
            return np.atleast_3d(np.asarray(picture if deep else picture.convert(mode)))
    except (OSError, RuntimeError, ValueError, PIL.Image.DecompressionBombError) as error:
        raise TrainingError(f"{path} can't be read: {str(error).splitlines()[-1]}") from error


def _from_itk(image: sitk.Image) -> Image:
    count = image.GetDimension()
    array = sitk.GetArrayFromImage(image)
    if image.GetNumberOfComponentsPerPixel() > 1:
        array = np.moveaxis(array, -1, 0)
    frames = image.GetSize()[2] if count > 2 else 1
    array = array.reshape(-1, frames, image.GetHeight(), image.GetWidth())
    if frames == 1:
        return np.moveaxis(array[:, 0], 0, -1)
    affine = np.eye(4)
    axes = np.reshape(image.GetDirection(), (count, count)) * image.GetSpacing()
    affine[:3] = np.column_stack([axes[:3, 2::-1], image.GetOrigin()[:3]])
    return Volume.from_affine(array, affine)


def _read_labelled(paths: Sequence[Path], label: Path | None, outline: Path | None) -> Labelled:
    images = tuple(map(read_image, paths))
    labelled = unmarked(images)
    if label:
        marks = _read_marks(label)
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


def _read_marks(path: Path) -> Image:
    """A label file: palette indices stay indices, and a colour becomes the number 0xRRGGBB."""
    marks = read_image(path)
    if isinstance(marks, Volume) or marks.shape[2] != 3 or path.name.lower().endswith(VOLUMES):
        return marks
    if (marks == marks[..., :1]).all():
        return marks[..., :1]
    with PIL.Image.open(path) as picture:
        numbers = np.asarray(picture) if picture.mode == "P" else marks @ [1 << 16, 1 << 8, 1]
    return numbers[..., None]


def _whole_numbers(marks: np.ndarray, path: Path) -> np.ndarray:
    whole = np.rint(marks) if marks.dtype.kind == "f" else marks
    if whole.min() < 0 or (whole is not marks and not np.abs(whole - marks).max() < 0.01):
        raise TrainingError(f"{path} holds values that are not whole numbers from 0")
    return whole.astype(np.min_scalar_type(int(whole.max())), copy=False)
