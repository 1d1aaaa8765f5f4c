"""What is known of an image that was read from a file, whatever its format."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np

from segmentation.segmenter import Doubt, Image

MOST_VALUES = 2048 * 512 * 512


class FileError(Exception):
    """A file can't be read as an image. The message is one line, and does not name the file."""


@dataclass(frozen=True, eq=False)
class ImageFile:
    """An image, and the way back to its file's grid.

    Attributes:
        write_labels: Writes integers (frames, rows, columns) that lie on the image to a path, as
            a file on the grid of the one that was read.
        labels_suffix: The ending that such a path needs.
        doubts: What the file leaves unclear of its geometry.
    """

    image: Image
    write_labels: Callable[[np.ndarray, Path], None]
    labels_suffix: str
    doubts: tuple[Doubt, ...] = ()


def check_size(*shape: int) -> None:
    """Refuse an image that its header shows to be too large, before it is read."""
    if not 0 < prod(shape) <= MOST_VALUES:
        size = "×".join(map(str, shape))
        raise FileError(f"it is {size}, and an image has from 1 to {MOST_VALUES:,} values")


def finite(values: np.ndarray) -> np.ndarray:
    """Tools write NaN outside their field. It becomes air: 0, or the lowest value if lower."""
    if values.dtype.kind != "f" or (known := np.isfinite(values)).all():
        return values
    return np.where(known, values, values.min(where=known, initial=0))
