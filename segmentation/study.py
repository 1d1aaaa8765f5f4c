"""Bring the series of a study onto one grid, as the channels of one preprocessed volume."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from segmentation.organ import Organ, blanked
from segmentation.plans import VolumeSettings
from segmentation.preprocessing.scan import PreprocessedVolume, floored, light_of
from segmentation.volume import Grid


def joined(
    series: Mapping[str, Organ], matrices: Mapping[str, np.ndarray], settings: VolumeSettings
) -> PreprocessedVolume:
    """The series by their inputs' names, on the first one's grid and cut to the organ.

    The organ is where half of the series or more show it.

    Args:
        matrices: For each series that has to move, the 4×4 transform that aligns it.
    """
    reference = next(iter(series.values()))
    box = reference.box
    layers = np.stack(
        [
            _on_grid(organ, matrices.get(name, np.eye(4)), reference.grid, box, settings)
            for name, organ in series.items()
        ]
    )
    pixels = blanked(layers[:, 0], layers[:, 1].mean(axis=0) > 0.49)
    study = PreprocessedVolume.on_grid(
        pixels, reference.grid.cropped(box), reference.scan, settings
    )
    light = min(light_of(organ.scan) for organ in series.values())
    return replace(study, inputs=tuple(series), light=light)


def _on_grid(
    organ: Organ, matrix: np.ndarray, grid: Grid, box: tuple[slice, ...], settings: VolumeSettings
) -> np.ndarray:
    """The series and its organ's mask, (2, z, y, x), in that box of the grid."""
    if organ.grid == grid and np.array_equal(matrix, np.eye(4)):
        return np.stack([organ.pixels[0][box], organ.mask[box]])
    sources = floored(organ.scan, settings), organ.grid.holding(organ.mask[None])
    return np.concatenate([grid.cropped(box).sample(each.moved(matrix)) for each in sources])
