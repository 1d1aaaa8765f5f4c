"""Find the plane about which an organ is symmetric, however the patient lay."""

from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

COARSE = 3  # the plane is fitted on blocks of this many voxels a side
POINTS = 2000
SLOPES = np.linspace(-0.6, 0.6, 7)  # of the first search: up to about 30° from sagittal
FIRST_STEPS = (0.1, 0.1, 3.0)  # two slopes, and millimetres
SCALES = 0.7 ** np.arange(9)  # of those steps, in each round of refining


def opposites(image: np.ndarray, spacing: tuple[float, ...]) -> np.ndarray:
    """For each voxel of (z, y, x), the flat index of its mirror image across the midline.

    ``image`` is 0 outside the organ. Voxels whose mirror image lies outside take the nearest.
    """
    normal, offset = midplane(image, spacing)
    axes = np.ix_(*(np.arange(length, dtype=np.float32) for length in image.shape))
    z, y, x = (axis * rate for axis, rate in zip(axes, (normal * spacing).tolist(), strict=True))
    beyond = z + y + (x - offset)
    flat = np.zeros(image.shape, np.int32)
    for axis, step, n, length in zip(axes, spacing, normal, image.shape, strict=True):
        index = (axis + 0.5 - beyond * float(2 * n / step)).astype(np.int32)
        flat = flat * length + index.clip(0, length - 1)
    return flat


def midplane(image: np.ndarray, spacing: tuple[float, ...]) -> tuple[np.ndarray, float]:
    """``(n, d)`` of the plane ``n · p = d``, for p in millimetres from the first voxel."""
    whole_blocks = np.pad(image, [(0, -length % COARSE) for length in image.shape])
    coarse = functional.avg_pool3d(torch.from_numpy(whole_blocks)[None, None], COARSE)
    found = torch.nonzero(coarse[0, 0] > 0.1 * coarse.max())
    if not len(found):
        return np.array([0.0, 0, 1]), (image.shape[2] - 1) * spacing[2] / 2
    found = found[:: 1 + len(found) // POINTS]
    step = COARSE * torch.tensor(spacing)
    points, levels = (found + 0.5) * step, coarse[0, 0][tuple(found.T)]
    centre, extent = points.mean(dim=0), step * torch.tensor(coarse.shape[2:])

    def planes(guesses: Tensor) -> tuple[Tensor, Tensor]:
        normals = functional.normalize(functional.pad(guesses[:, :2], (0, 1), value=1))
        return normals, normals @ centre + guesses[:, 2]

    def best(guesses: Tensor) -> Tensor:
        normals, offsets = planes(guesses)
        mirrored = (
            points - 2 * (normals @ points.T - offsets[:, None])[..., None] * normals[:, None]
        )
        grid = (2 * mirrored / extent - 1).flip(-1)[None, None]
        seen = functional.grid_sample(coarse, grid, align_corners=False)[0, 0, 0]
        return guesses[(seen - levels).abs().mean(dim=1).argmin()]

    guess = best(torch.tensor(list(product(SLOPES, SLOPES, [0])), dtype=torch.float32))
    moves = torch.tensor(list(product((0, -1, 1), repeat=3))) * torch.tensor(FIRST_STEPS)
    for scale in SCALES.tolist():
        guess = best(guess + moves * scale)
    normals, offsets = planes(guess[None])
    # The points were measured from the first voxel's corner.
    return normals[0].numpy(), float(offsets[0] - normals[0] @ step / (2 * COARSE))
