"""Shifting, blurring and resampling plain arrays, each by the library that is fastest at it."""

import cv2
import numpy as np
import SimpleITK as sitk

POSITION_TOLERANCE = 0.05  # of a voxel; scanners round positions to a few decimals
NEGLIGIBLE_SIGMA = 0.27  # voxels; a neighbour's weight is then about a thousandth


def shifted(frame: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """The frame read `shift` (rows, columns) further on."""
    if np.abs(shift).max() <= POSITION_TOLERANCE:
        return frame
    matrix = np.array([[1, 0, -shift[1]], [0, 1, -shift[0]]])
    return cv2.warpAffine(frame, matrix, frame.shape[::-1], borderMode=cv2.BORDER_REPLICATE)


def blurred(voxels: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
    """A Gaussian blur of (frames, rows, columns), with a σ in voxels for each axis."""
    if sigmas.max() < NEGLIGIBLE_SIGMA:
        return voxels
    across, down, along = (
        cv2.getGaussianKernel(2 * int(3 * sigma + 0.5) + 1, sigma)
        for sigma in np.clip(sigmas, 1e-3, voxels.shape)
    )
    flat, border = voxels.reshape(len(voxels), -1), cv2.BORDER_REPLICATE
    smooth = cv2.sepFilter2D(flat, -1, np.ones(1), across, borderType=border).reshape(voxels.shape)
    for frame in smooth:
        frame[:] = cv2.sepFilter2D(frame, -1, along, down, borderType=border)
    return smooth


def placed(array: np.ndarray, origin: np.ndarray, steps: np.ndarray) -> sitk.Image:
    """The array with its first voxel at `origin`, and the (3, 3) `steps` along its axes."""
    image = sitk.GetImageFromArray(np.asarray(array, dtype=np.float32))
    spacing, direction = _itk_axes(steps)
    image.SetOrigin(origin.tolist())
    image.SetSpacing(spacing)
    image.SetDirection(direction)
    return image


def resampled(
    image: sitk.Image,
    shape: tuple[int, ...],
    origin: np.ndarray,
    steps: np.ndarray,
    *,
    outside: float,
) -> np.ndarray:
    """The image, interpolated linearly, at the points of an array placed like this."""
    size = [int(length) for length in shape[::-1]]
    placement = (origin.tolist(), *_itk_axes(steps))
    values = sitk.Resample(image, size, sitk.Transform(), sitk.sitkLinear, *placement, outside)
    return sitk.GetArrayFromImage(values)


def _itk_axes(steps: np.ndarray) -> tuple[list[float], list[float]]:
    """ITK's spacing and direction, which list the array's last axis first."""
    spacing = np.linalg.norm(steps[::-1], axis=1)
    return spacing.tolist(), (steps[::-1].T / spacing).ravel().tolist()
