"""Choosing the few sections that show a result best."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import map_coordinates

from dicom_node.reader.plane import Plane
from dicom_node.results.findings import Finding
from dicom_node.results.result import Result
from segmentation.measurement.diameters import Diameters
from segmentation.volume import Volume

MOST_KEY_IMAGES = 8
LONGEST_REFORMAT = 768  # pixels


@dataclass(frozen=True, eq=False)
class KeyImage:
    """A frame of the source, or an axial section through it.

    Attributes:
        pixels: (rows, columns, 1 or 3 samples).
        masks: bool (rows, columns), for each finding.
        index: The source's frame that it is; None for a reformatted section.
        measured: The finding whose diameters lie in it, if it was chosen for those.
    """

    pixels: np.ndarray
    masks: Sequence[np.ndarray]
    plane: Plane | None
    index: int | None
    measured: Finding | None = None


def key_images(result: Result) -> list[KeyImage]:
    """First each section in which diameters were measured, and then the key frames."""
    sections = [
        replace(_section(result, diameters), measured=finding)
        for finding in result.findings[:MOST_KEY_IMAGES]
        if (diameters := finding.measured.diameters)
    ]
    shown = {section.index for section in sections}
    others = [index for index in _key_frames(result) if index not in shown]
    return sections + [_frame(result, i) for i in sorted(others[: MOST_KEY_IMAGES - len(sections)])]


def _key_frames(result: Result) -> list[int]:
    """Where each segment is largest, and the quartiles of all that was found; else the middle."""
    total = np.cumsum(sum(finding.counts for finding in result.findings))
    if not total[-1]:
        return [len(result.frames) // 2]
    largest = [finding.counts.argmax() for finding in result.findings if finding.is_present]
    quartiles = np.searchsorted(total, total[-1] * np.array([0.25, 0.75]))
    return list(dict.fromkeys(map(int, [*largest, *quartiles])))


def _frame(result: Result, index: int) -> KeyImage:
    image = result.image
    pixels = image.voxels[0, index, ..., None] if isinstance(image, Volume) else image
    masks = [finding.mask[index] for finding in result.findings]
    return KeyImage(pixels, masks, result.frames[index].plane, index)


def _section(result: Result, diameters: Diameters) -> KeyImage:
    """The axial section that holds these diameters."""
    volume = result.image
    assert isinstance(volume, Volume)
    if volume.is_axial:
        return _frame(result, round(volume.indices_at(diameters.long_axis)[0, 0]))
    shape = np.array(volume.voxels.shape[1:])
    corners = volume.points_at(np.indices((2, 2, 2)).reshape(3, -1).T * shape - 0.5)[:, :2]
    extent = np.ptp(corners, axis=0)
    step = extent.max() / LONGEST_REFORMAT
    first = np.array([*corners.min(axis=0), diameters.level])
    rows, columns = np.indices(np.ceil(extent[::-1] / step).astype(int))
    indices = volume.indices_at(first + step * np.stack([columns, rows, 0 * rows], axis=-1))
    places = np.moveaxis(indices, -1, 0)

    def sampled(voxels: np.ndarray, outside: float = 0) -> np.ndarray:
        return map_coordinates(voxels, places, np.float32, 1, "grid-constant", outside)

    pixels = sampled(volume.voxels[0], outside=float(volume.voxels[0].min()))[..., None]
    masks = [sampled(finding.mask.view(np.uint8)) >= 0.5 for finding in result.findings]
    return KeyImage(pixels, masks, Plane(tuple(first), (1, 0, 0, 0, 1, 0), (step, step)), None)
