"""The pixels and positions of DICOM images, single-frame or enhanced."""

from collections.abc import Sequence

import numpy as np
import pydicom
from pydicom.pixels import apply_color_lut

from segmentation.model import Image
from segmentation.volume import Volume

Header = pydicom.Dataset
"""An object read from its ``filename``, less its pixels."""


def frame_count(header: pydicom.Dataset) -> int:
    return int(header.get("NumberOfFrames") or 1)


def functional_group(header: pydicom.Dataset, frame: int, name: str) -> pydicom.Dataset:
    """Where a frame's attributes are: in its own group, the shared one, or the header itself."""
    own = header.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1]
    groups = [*own, *header.get("SharedFunctionalGroupsSequence", [])]
    return next((group[name][0] for group in groups if group.get(name)), header)


def plane(header: pydicom.Dataset, frame: int) -> np.ndarray | None:
    """(3, 3): the frame's origin, row step and column step in LPS; None if it has no place."""
    origin = functional_group(header, frame, "PlanePositionSequence").get("ImagePositionPatient")
    axes = functional_group(header, frame, "PlaneOrientationSequence").get(
        "ImageOrientationPatient"
    )
    spacing = functional_group(header, frame, "PixelMeasuresSequence").get("PixelSpacing")
    if not (origin and axes and spacing):
        return None
    steps = np.array(axes, float).reshape(2, 3)[::-1] * np.array(spacing, float)[:, None]
    return np.vstack([np.array(origin, float), steps])


def is_stack(headers: Sequence[pydicom.Dataset]) -> bool:
    """Whether these are two or more parallel frames of one size, each in a place of its own."""
    found = [plane(header, frame) for header in headers for frame in range(frame_count(header))]
    planes = np.array([each for each in found if each is not None])
    if len(planes) < max(2, len(found)) or len({(h.Rows, h.Columns) for h in headers}) > 1:
        return False
    parallel = np.allclose(planes[:, 1:], planes[0, 1:], atol=1e-3)
    return parallel and len(np.unique(planes[:, 0].round(2), axis=0)) == len(planes)


def read_source(headers: Sequence[Header]) -> Image:
    """A stack as a volume, or one frame as (rows, columns, samples)."""
    frames = [frame for header in headers for frame in _frames(pydicom.dcmread(header.filename))]
    if len(frames) == 1:
        return np.atleast_3d(frames[0])
    if not is_stack(headers):
        raise ValueError("its images are not one stack of parallel frames")
    planes = np.array([plane(h, frame) for h in headers for frame in range(frame_count(h))])
    order = np.argsort(planes[:, 0] @ np.cross(planes[0, 2], planes[0, 1]))
    return Volume(np.array(frames, np.float32)[None, order], planes[order, 0], *planes[0, 1:])


def _frames(image: pydicom.Dataset) -> list[np.ndarray]:
    """In the modality's units, with white high."""
    pixels = image.pixel_array if frame_count(image) > 1 else image.pixel_array[None]
    if image.PhotometricInterpretation == "PALETTE COLOR":
        return list(apply_color_lut(pixels, image))
    sign = -1 if image.PhotometricInterpretation == "MONOCHROME1" else 1
    frames = []
    for index, frame in enumerate(pixels):
        rescale = functional_group(image, index, "PixelValueTransformationSequence")
        slope, offset = rescale.get("RescaleSlope") or 1, rescale.get("RescaleIntercept") or 0
        plain = (sign, slope, offset) == (1, 1, 0)
        frames.append(frame if plain else sign * (frame * np.float32(slope) + np.float32(offset)))
    return frames
