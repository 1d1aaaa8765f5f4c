"""Rigid registration of one series of a study to another, by mutual information."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from segmentation.organ import Organ
from segmentation.preprocessing.scan import foreground, occupied
from segmentation.resampling import blurred

BINS = 24
POINTS = 12_000
RADIUS_MM = 60.0  # a turn counts as the movement that it causes this far from the centre
STAGES = ((2.0, 4.0, 0.3), (0.6, 0.8, 0.05))  # blur in voxels; first and last step in mm
NEGLIGIBLE_MM = 0.5  # a smaller correction is no better than the headers' own word
PROBE_MM = 4.0


@dataclass(frozen=True)
class Alignment:
    """Where a series belongs.

    Attributes:
        matrix: 4×4, from the series' own positions to the reference's.
        agreement: The share of the mutual information, deep inside the organ, that is lost when
            the series is moved by 4 mm. Fine detail makes it high; another head, or the same in
            a wrong place, agrees only in the large, and gives little.
    """

    matrix: np.ndarray
    agreement: float


def align(series: Organ, reference: Organ) -> Alignment:
    """Register the series, from where its headers put it or else from the organs' centres."""
    box = occupied(reference.mask[None].view(np.uint8))
    coarse = tuple(slice(side.start, side.stop, 2) for side in box)
    body = (reference.mask & foreground(reference.pixels[0]))[coarse]
    body = ndimage.binary_closing(body, iterations=2)
    near, deep = ndimage.binary_dilation(body), ndimage.binary_erosion(body, iterations=2)
    centre = _centre(reference)
    starts = [_rigid(centre, shift) for shift in (np.zeros(3), _centre(series) - centre)]
    try:
        for stage, (sigma, *steps) in enumerate(STAGES):
            fixed, moving = _smoothed(reference, sigma, coarse), _smoothed(series, sigma)
            method = _method(fixed, near)
            if not stage:
                transform = max(starts, key=lambda at: _information(method, fixed, moving, at))
            _optimise(method, fixed, moving, transform, *steps)
        agreement = _agreement(_method(fixed, deep), fixed, moving, transform)
    except RuntimeError:  # ITK's word for images that hardly overlap, or that are blank
        return Alignment(np.eye(4), 0)
    return Alignment(_matrix(transform), agreement)


def _centre(organ: Organ) -> np.ndarray:
    places = np.argwhere(organ.mask[::3, ::3, ::3] | ~organ.mask[::3, ::3, ::3].any())
    return (organ.grid.origin + 3 * places.mean(axis=0) * organ.grid.spacing)[::-1]


def _rigid(centre: np.ndarray, shift: np.ndarray) -> sitk.Euler3DTransform:
    return sitk.Euler3DTransform(centre.tolist(), 0, 0, 0, shift.tolist())


def _smoothed(
    organ: Organ, sigma: float, box: tuple[slice, ...] = (slice(None),) * 3
) -> sitk.Image:
    """The scan blurred, and without its brightest voxels, which would take up most of the bins."""
    pixels = organ.pixels[0]
    top = np.percentile(pixels[organ.mask][::7], 99.5)
    smooth = blurred(pixels.clip(max=float(top)), np.full(3, sigma))
    return organ.grid.cropped(box).as_itk(smooth[box])


def _method(fixed: sitk.Image, mask: np.ndarray) -> sitk.ImageRegistrationMethod:
    region = sitk.GetImageFromArray(mask.astype(np.uint8))
    region.CopyInformation(fixed)
    method = sitk.ImageRegistrationMethod()
    method.SetNumberOfWorkUnits(1)  # sums must not depend on the number of cores
    method.SetMetricAsMattesMutualInformation(BINS)
    method.SetMetricFixedMask(region)
    method.SetMetricSamplingStrategy(method.REGULAR)
    method.SetMetricSamplingPercentage(min(1, POINTS / max(1, int(mask.sum()))), seed=1)
    method.SetMetricUseFixedImageGradientFilter(False)
    method.SetMetricUseMovingImageGradientFilter(False)
    method.SetInterpolator(sitk.sitkLinear)
    return method


def _information(
    method: sitk.ImageRegistrationMethod,
    fixed: sitk.Image,
    moving: sitk.Image,
    transform: sitk.Transform,
) -> float:
    method.SetInitialTransform(transform)
    try:
        return -method.MetricEvaluate(fixed, moving)
    except RuntimeError:  # the images do not overlap
        return 0


def _optimise(
    method: sitk.ImageRegistrationMethod,
    fixed: sitk.Image,
    moving: sitk.Image,
    transform: sitk.Transform,
    first_step: float,
    last_step: float,
) -> None:
    """Change ``transform`` in place."""
    method.SetInitialTransform(transform, inPlace=True)
    method.SetOptimizerAsRegularStepGradientDescent(
        first_step, last_step, numberOfIterations=60, gradientMagnitudeTolerance=1e-9
    )
    method.SetOptimizerScales([RADIUS_MM**2] * 3 + [1] * 3)
    method.Execute(fixed, moving)


def _agreement(
    method: sitk.ImageRegistrationMethod,
    fixed: sitk.Image,
    moving: sitk.Image,
    transform: sitk.Euler3DTransform,
) -> float:
    def information(shift: np.ndarray) -> float:
        probe = sitk.Euler3DTransform(transform)
        probe.SetTranslation((transform.GetTranslation() + shift).tolist())
        return _information(method, fixed, moving, probe)

    probes = PROBE_MM * np.array([[1, 1, 1], [-1, -1, 1], [1, -1, -1], [-1, 1, -1]]) / 3**0.5
    best = information(np.zeros(3))
    return 1 - float(np.mean(list(map(information, probes)))) / best if best > 0 else 0


def _matrix(transform: sitk.Euler3DTransform) -> np.ndarray:
    """The inverse of ITK's transform, which takes the reference's positions to the series'."""
    *angles, x, y, z = transform.GetParameters()
    matrix = np.eye(4)
    if np.linalg.norm([*np.multiply(angles, RADIUS_MM), x, y, z]) >= NEGLIGIBLE_MM:
        matrix[:3, :3] = np.reshape(transform.GetMatrix(), (3, 3))
        matrix[:3, 3] = transform.TransformPoint((0, 0, 0))
    return np.linalg.inv(matrix)
