"""NIfTI, through nibabel, and NRRD and MetaImage, through ITK. Labels are written as NIfTI."""

import re
from functools import partial
from pathlib import Path

import nibabel
import numpy as np
import SimpleITK as sitk
from numpy.lib.recfunctions import structured_to_unstructured

from segmentation.files.image_file import FileError, ImageFile, check_size, finite
from segmentation.segmenter import Doubt, Image
from segmentation.volume import Volume

RAS_TO_LPS = np.diag([-1.0, -1, 1, 1])  # and back
MILLIMETRES = {"meter": 1000, "m": 1000, "cm": 10} | dict.fromkeys(
    ["micron", "microns", "um", "µm"], 1e-3
)
LONGEST_HEADER = 2**16  # of a NRRD or MetaImage, as far as it is searched
ORIENTED = r"^(space: *(left|right|[lr][ap]s)|(transformmatrix|rotation|orientation) *=)"
UNORIENTED = Doubt("geometry", "the file does not say which way the patient lay")
TWO_GRIDS = Doubt(
    "geometry", "its qform and sform disagree on its orientation, or on the size of a voxel"
)


def read_nifti(path: Path) -> ImageFile:
    """The sform places the voxels, or else the qform."""
    nifti = nibabel.load(path, mmap=False)
    if not isinstance(nifti, nibabel.Nifti1Image):
        raise FileError("it holds no image")
    check_size(*nifti.shape)
    values, header = np.asanyarray(nifti.dataobj), nifti.header
    if values.dtype.names:  # colours
        values = structured_to_unstructured(values)
    columns, rows, frames = (*nifti.shape, 1, 1)[:3]
    unit = nibabel.nifti1.unit_codes.label.get(int(header["xyzt_units"]) % 8)
    affine = RAS_TO_LPS @ header.get_best_affine() * MILLIMETRES.get(str(unit), 1)
    image = _placed(values.T.reshape(-1, frames, rows, columns), affine)
    doubts = _doubts(header) if isinstance(image, Volume) else ()
    return ImageFile(image, partial(_write_labels, like=header), ".nii.gz", doubts)


def read_itk(path: Path, *, kind: str) -> ImageFile:
    """`kind` is ITK's name for the format."""
    reader = sitk.ImageFileReader()
    reader.SetImageIO(f"{kind}ImageIO")
    reader.SetFileName(path)
    reader.ReadImageInformation()
    check_size(*reader.GetSize(), reader.GetNumberOfComponents())
    read = reader.Execute()
    values, count = sitk.GetArrayFromImage(read), read.GetDimension()
    if read.GetNumberOfComponentsPerPixel() > 1:
        values = np.moveaxis(values, -1, 0)
    is_oriented, millimetres = _stated_space(path)
    affine, space = np.eye(4), min(count, 3)
    axes = np.reshape(read.GetDirection(), (count, count)) * read.GetSpacing()
    affine[:space, :space], affine[:space, 3] = axes[:3, :3], read.GetOrigin()[:3]
    affine[:3] *= millimetres
    columns, rows, frames = (*read.GetSize(), 1)[:3]
    image = _placed(values.reshape(-1, frames, rows, columns), affine)
    doubts = (UNORIENTED,) if isinstance(image, Volume) and not is_oriented else ()
    header = nibabel.Nifti1Header()
    header.set_data_shape(read.GetSize()[:3])
    header.set_qform(RAS_TO_LPS @ affine, "scanner")
    header.set_sform(RAS_TO_LPS @ affine, "scanner")
    header.set_xyzt_units("mm")
    return ImageFile(image, partial(_write_labels, like=header), ".nii.gz", doubts)


def _stated_space(path: Path) -> tuple[bool, float]:
    """Whether its header orients it in a patient, and its unit in mm. ITK tells neither."""
    with path.open("rb") as file:
        start = file.read(LONGEST_HEADER).decode(errors="replace").lower()
    header = re.split(r"\n\r?\n|\nelementdatafile", start, maxsplit=1)[0]
    space = re.search(ORIENTED, header, re.MULTILINE)
    unit = re.search(r'^(?:space ?)?units:[ "]*(\w+)', header, re.MULTILINE)
    return bool(space), MILLIMETRES.get(unit[1] if unit else "", 1)


def _placed(values: np.ndarray, affine: np.ndarray) -> Image:
    """A volume, or one slice as a picture.

    Args:
        values: (channels, frames, rows, columns).
        affine: From (column, row, frame, 1) to LPS in mm.
    """
    if values.dtype.kind == "c":
        raise FileError("its voxels are complex numbers; save their magnitude")
    values = finite(values.astype(values.dtype.newbyteorder("="), copy=False))
    if values.shape[1] == 1:
        return np.ascontiguousarray(np.moveaxis(values[:, 0], 0, -1))
    if not (np.isfinite(affine).all() and np.linalg.det(affine[:3, :3])):
        raise FileError("its spacing or orientation is unusable")
    return Volume.from_affine(np.ascontiguousarray(values, np.float32), affine[:, [2, 1, 0, 3]])


def _doubts(header: nibabel.Nifti1Header) -> tuple[Doubt, ...]:
    """The two forms may differ by a shift and a small turn, as they do after a registration."""
    stated = header.get_qform(coded=True), header.get_sform(coded=True)
    forms = [affine[:3, :3] for affine, code in stated if code]
    if not forms:
        return (UNORIENTED,)
    lengths = np.linalg.norm(forms, axis=1)
    cosines = (forms[0] * forms[-1]).sum(axis=0) / (lengths[0] * lengths[-1])
    is_alike = cosines.min() > np.cos(np.pi / 4) and np.allclose(lengths[0], lengths[-1], rtol=0.03)
    return () if is_alike else (TWO_GRIDS,)


def _write_labels(labels: np.ndarray, path: Path, *, like: nibabel.Nifti1Header) -> None:
    """They keep the qform, sform and units of that header, so any tool lays them on its image."""
    header = like.copy()
    header.extensions.clear()
    header.set_data_dtype(labels.dtype)
    header.set_intent("label")
    header["cal_min"] = header["cal_max"] = 0
    kind = nibabel.Nifti2Image if isinstance(like, nibabel.Nifti2Header) else nibabel.Nifti1Image
    kind(labels.T.reshape(like.get_data_shape()[:3]), None, header).to_filename(path)
