"""JPEG, PNG, TIFF and the like."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
from PIL.ExifTags import Base

from segmentation.files.image_file import FileError, ImageFile, check_size, finite

# For each EXIF orientation but the plain one: whether a viewer swaps the stored rows and columns,
# and the axes that it then flips.
TURNS = {
    2: (False, (1,)),
    3: (False, (0, 1)),
    4: (False, (0,)),
    5: (True, ()),
    6: (True, (1,)),
    7: (True, (0, 1)),
    8: (True, (0,)),
}


@dataclass(frozen=True, eq=False)
class Picture(ImageFile):
    """Its image is upright, as a viewer shows it.

    Attributes:
        orientation: The EXIF orientation by which it was turned, if any.
        indices: (rows, columns), each pixel's place in its palette, if it has one.
    """

    orientation: int | None = None
    indices: np.ndarray | None = None


def read_picture(path: Path) -> Picture:
    with PIL.Image.open(path) as picture:
        check_size(*picture.size, len(picture.getbands()))
        if _has_pages(picture):
            raise FileError("it has several pages; save a volume as NIfTI, with its spacing")
        pixels = _deep_colour(path) if _is_deep_colour(picture) else _pixels(picture)
        stated = picture.getexif().get(Base.Orientation) if picture.format != "TIFF" else None
        orientation = stated if stated in TURNS else None  # a TIFF is turned as it is decoded
        indices = upright(np.asarray(picture), orientation) if picture.mode == "P" else None
    write = partial(_write_labels, orientation=orientation)
    return Picture(upright(pixels, orientation), write, ".png", (), orientation, indices)


def upright(stored: np.ndarray, orientation: int | None) -> np.ndarray:
    """(rows, columns, ...) as a viewer shows them."""
    swapped, flipped = TURNS.get(orientation or 1, (False, ()))
    return np.ascontiguousarray(np.flip(stored.swapaxes(0, 1) if swapped else stored, flipped))


def _has_pages(picture: PIL.Image.Image) -> bool:
    """A smaller second page is a thumbnail, as is a JPEG's second frame of any size."""
    if picture.format == "MPO" or getattr(picture, "n_frames", 1) == 1:
        return False
    size = picture.size
    picture.seek(1)
    is_page = picture.size == size
    picture.seek(0)
    return is_page


def _is_deep_colour(picture: PIL.Image.Image) -> bool:
    """Whether Pillow would keep only the high byte of each sample."""
    stored_as = str(getattr(picture, "tile", ""))
    return picture.format in ("PNG", "TIFF") and len(picture.getbands()) > 1 and ";16" in stored_as


def _deep_colour(path: Path) -> np.ndarray:
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None or pixels.ndim != 3:
        raise FileError("its pixels can't be decoded")
    return _opaque(pixels[..., 2::-1], pixels[..., 3] if pixels.shape[2] == 4 else None)


def _pixels(picture: PIL.Image.Image) -> np.ndarray:
    """Return a picture's pixels, of shape (rows, columns, 1 or 3)."""
    if picture.mode.startswith(("I", "F")):
        deep = np.atleast_3d(np.asarray(picture))
        return finite(deep.astype(deep.dtype.newbyteorder("=")))
    mode = "L" if picture.mode in ("1", "L", "LA") else "RGB"
    if not picture.has_transparency_data:
        return np.atleast_3d(np.asarray(picture.convert(mode)))
    pixels = np.asarray(picture.convert(f"{mode}A"))
    return _opaque(pixels[..., :-1], pixels[..., -1])


def _opaque(colours: np.ndarray, alpha: np.ndarray | None) -> np.ndarray:
    """What can't be seen is black. An alpha of 0 throughout was merely left unset."""
    return colours if alpha is None or not alpha.any() else colours * (alpha > 0)[..., None]


def _write_labels(labels: np.ndarray, path: Path, *, orientation: int | None) -> None:
    """They are stored as the picture is, and with its orientation, so the two fit either way."""
    swapped, flipped = TURNS.get(orientation or 1, (False, ()))
    stored, exif = np.flip(labels[0], flipped), PIL.Image.Exif()
    if orientation:
        exif[Base.Orientation] = orientation
    PIL.Image.fromarray(stored.T if swapped else stored).save(path, "PNG", exif=exif or None)
