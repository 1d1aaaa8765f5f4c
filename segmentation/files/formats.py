"""Reading a picture or a volume, in the format that its name says."""

import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

import PIL.Image
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from segmentation.files.image_file import FileError, ImageFile
from segmentation.files.names import META_IMAGE, NIFTI, NRRD, UNSUPPORTED, suffix_of
from segmentation.files.pictures import read_picture
from segmentation.files.volumes import read_itk, read_nifti

# A file with any other ending is read as a picture.
READERS: dict[str, Callable[[Path], ImageFile]] = {
    **dict.fromkeys(NIFTI, read_nifti),
    **dict.fromkeys(NRRD, partial(read_itk, kind="Nrrd")),
    **dict.fromkeys(META_IMAGE, partial(read_itk, kind="Meta")),
}
# What the libraries raise for a damaged file.
DAMAGED = (
    *(OSError, EOFError, ValueError, TypeError, RuntimeError, SyntaxError, OverflowError),
    *(zlib.error, PIL.Image.DecompressionBombError, ImageFileError, HeaderDataError),
)


def read_file(path: Path) -> ImageFile:
    """Read a picture or a volume, or raise FileError."""
    if path.suffix.lower() in UNSUPPORTED:
        raise FileError("its format is not supported; convert it to NIfTI or PNG")
    try:
        return READERS.get(suffix_of(path), read_picture)(path)
    except DAMAGED as error:
        cause = getattr(error, "strerror", None) or str(error).strip()
        lines = cause.splitlines() or ["it is damaged"]
        raise FileError(lines[-1].strip(" -")) from error
