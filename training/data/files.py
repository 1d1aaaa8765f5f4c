"""Read pictures and volumes from files, and check that a label fits its image."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import PIL.Image
import SimpleITK as sitk

from segmentation.model import Image
from segmentation.volume import Volume
from training.data.dataset import Case, Labelled
from training.errors import TrainingError

PICTURES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm")
VOLUMES = (".nii.gz", ".nii", ".nrrd", ".mha", ".mhd")
EYE = re.compile(r"((?<=\d)[LR]|[_-](L|R|OD|OS|left|right))$", re.IGNORECASE)


def image_files(folder: Path) -> dict[str, Path]:
    """A folder's pictures and volumes by stem, less hidden files such as macOS's ``._`` copies."""
    found: dict[str, Path] = {}
    for path in sorted(folder.glob("[!.]*")):
        ending = next((end for end in PICTURES + VOLUMES if path.name.lower().endswith(end)), None)
        if ending and (other := found.setdefault(path.name[: -len(ending)], path)) != path:
            raise TrainingError(f"{other} and {path.name} have the same stem")
    return found


def file_case(name: str, images: Sequence[Path], label: Path) -> Case:
    """A case whose channels are in one file or several. Left and right eyes share a patient."""
    return Case(name, EYE.sub("", name), partial(_read_labelled, images, label))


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


def _read_labelled(images: Sequence[Path], label: Path) -> Labelled:
    first, *others = channels = [read_image(path) for path in images]
    marks = _read_marks(label)
    for path, other in zip([*images[1:], label], [*others, marks], strict=True):
        if difference := _difference(first, other):
            raise TrainingError(f"{path} doesn't match {images[0].name}: {difference}")
    if isinstance(first, Volume):
        image: Image = replace(first, voxels=np.concatenate(list(map(planes, channels))))
    else:
        image = np.dstack(channels)  # type: ignore[arg-type]
    return Labelled(image, _whole_numbers(planes(marks), label))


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


def planes(image: Image) -> np.ndarray:
    """(channels, *space)."""
    return image.voxels if isinstance(image, Volume) else np.moveaxis(image, -1, 0)


def _difference(image: Image, other: Image) -> str | None:
    size, other_size = ("×".join(map(str, planes(i).shape[:0:-1])) for i in (image, other))
    if size != other_size:
        return f"it is {other_size}, not {size}"
    if isinstance(image, Volume) and isinstance(other, Volume):
        apart = np.linalg.norm(_corners(image) - _corners(other), axis=-1).max()
        if apart > 0.5 * np.linalg.norm(image.column_step):
            return f"its spacing, origin or direction puts it up to {apart:.1f} mm away"
    return None


def _corners(volume: Volume) -> np.ndarray:
    rows, columns = volume.voxels.shape[2:]
    ends = volume.origins[[0, -1]]
    return np.stack([ends, ends + rows * volume.row_step, ends + columns * volume.column_step])


def _whole_numbers(marks: np.ndarray, path: Path) -> np.ndarray:
    whole = np.rint(marks) if marks.dtype.kind == "f" else marks
    if whole.min() < 0 or (whole is not marks and not np.abs(whole - marks).max() < 0.01):
        raise TrainingError(f"{path} holds values that are not whole numbers from 0")
    return whole.astype(np.min_scalar_type(int(whole.max())), copy=False)
