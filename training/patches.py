"""Cut a patch from an image and its labels, mirrored, rotated and zoomed."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from training.recipe import Augmentation

THICK = 2.5  # slices this many times the finest spacing are rotated only within their plane


def random_placement(augmentation: Augmentation, spacing: np.ndarray, rng: Generator) -> np.ndarray:
    """A matrix that takes steps in the patch to steps in the image."""
    count = len(spacing)
    flips = [
        -1 if axis in augmentation.mirror and rng.random() < 0.5 else 1 for axis in range(count)
    ]
    if rng.random() >= augmentation.warp:
        return np.diag(flips).astype(float)
    angles = rng.uniform(-1, 1, 3) * augmentation.rotation
    if count == 2:
        angles[:2] = 0
    elif spacing.max() > THICK * spacing.min():
        angles *= spacing == spacing.max()
    turn = Rotation.from_rotvec(angles, degrees=True).as_matrix()[:count, :count]
    zoom = np.exp(rng.uniform(*np.log(augmentation.zoom)))
    return turn * spacing / spacing[:, None] * flips / zoom


def cut(
    pixels: np.ndarray,
    targets: np.ndarray,
    *,
    centre: np.ndarray,
    placement: np.ndarray,
    size: Sequence[int],
    channels: Sequence[int] | slice = slice(None),
) -> tuple[Tensor, Tensor]:
    """(channels, *size) and (segments, *size), the targets from 0 to 1.

    The centre moves as little as keeps the patch within the image, and so that an unrotated patch
    falls on whole pixels.
    """
    space, half = np.array(pixels.shape[1:]), (np.array(size) - 1) / 2
    margin = np.minimum(half * np.linalg.norm(placement, axis=1), (space - 1) / 2)
    centre = np.round(centre.clip(margin, space - 1 - margin) - half) + half
    if (space >= size).all() and np.array_equal(np.abs(placement), np.eye(len(size))):
        corner = (centre - half).astype(int)
        window = tuple(map(slice, corner, corner + size))
        return _mirrored(pixels[channels, *window], targets[:, *window], placement)
    reach = np.abs(placement) @ half + 2
    start = (centre - reach).clip(0).astype(int)
    stop = np.minimum(centre + reach + 1, space).astype(int)
    box = (slice(None), *map(slice, start, stop))

    # affine_grid wants (x, y, z), from -1 to 1 across the patch and across the box.
    matrix = np.column_stack([placement * size, 2 * centre + 1 - start - stop])
    matrix = (matrix / (stop - start)[:, None])[::-1][:, [*reversed(range(len(size))), -1]]
    theta = torch.from_numpy(matrix.astype(np.float32))[None]
    grid = functional.affine_grid(theta, [1, 1, *size], align_corners=False)
    flat = len(size) == 2
    padding = "zeros" if flat else "border"

    def sample(array: np.ndarray, mode: str) -> Tensor:
        part = torch.from_numpy(np.ascontiguousarray(array, np.float32))[None]
        return functional.grid_sample(part, grid, mode, padding, align_corners=False)[0]

    labels = torch.zeros(len(targets), *size)
    if present := [place for place, target in enumerate(targets[box]) if target.any()]:
        labels[present] = sample(targets[box][present], "bilinear") / 255
    return sample(pixels[channels, *box[1:]], "bicubic" if flat else "bilinear"), labels


def _mirrored(
    pixels: np.ndarray, targets: np.ndarray, placement: np.ndarray
) -> tuple[Tensor, Tensor]:
    """A patch that is at most mirrored needs no interpolation."""
    flips = tuple((1 + np.flatnonzero(placement.diagonal() < 0)).tolist())
    image, labels = (
        torch.from_numpy(np.flip(a, flips).astype(np.float32)) for a in (pixels, targets)
    )
    return image, labels / 255
