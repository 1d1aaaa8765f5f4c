"""Rigid registration of one series of a study to another, by mutual information."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from segmentation.organ import Organ
from segmentation.preprocessing.scan import foreground
from segmentation.resampling import blurred

BINS = 24
POINTS = 12_000
RADIUS_MM = 60.0  # a turn counts as the movement that it causes this far from the centre
NEGLIGIBLE_MM = 0.5  # a smaller correction is no better than the headers' own word
CONVINCING = 0.15  # an agreement that needs no second attempt

Stage = tuple[float, float, float]
"""The blur in voxels, and the optimiser's first and last step in millimetres."""

FINE: Stage = (0.6, 0.8, 0.05)
# Much blur reaches far, but can slide along thick slices; so the second attempt has less.
ATTEMPTS: tuple[tuple[Stage, ...], ...] = (((2.0, 4.0, 0.3), FINE), ((1.0, 1.5, 0.3), FINE))


@dataclass(frozen=True)
class Alignment:
    """Where a series belongs.

    Attributes:
        matrix: 4×4, from the series' own positions to the reference's.
        agreement: How much better the fine detail deep inside the organ correlates there than
            three voxels away. Another head, or the same in a wrong place, agrees only in the
            large, and gives little.
    """

    matrix: np.ndarray
    agreement: float


def align_study(series: Mapping[str, Organ], least_agreement: float) -> dict[str, np.ndarray]:
    """For each series that can be aligned, the matrix that takes it to the first.

    Two sequences may share too little detail to agree, so a series that fails against the first
    is tried against each of the others that have been aligned.
    """
    anchors = [next(iter(series))]
    matrices = {anchors[0]: np.eye(4)}
    for anchor in anchors:  # which grows as series are aligned
        for name in [name for name in series if name not in matrices]:
            found = align(series[name], series[anchor])
            if found.agreement >= least_agreement:
                matrices[name] = matrices[anchor] @ found.matrix
                anchors.append(name)
    return matrices


def align(series: Organ, reference: Organ) -> Alignment:
    """Register the series, from where its headers put it or else from the organs' centres."""
    box = reference.box
    coarse = tuple(slice(side.start, side.stop, 2) for side in box)
    body = (reference.mask & foreground(reference.pixels[0]))[coarse]
    body = ndimage.binary_closing(body, iterations=2)
    near, deep = ndimage.binary_dilation(body), ndimage.binary_erosion(body, iterations=3)
    best = Alignment(np.eye(4), 0)
    for stages in ATTEMPTS:
        # ITK raises this for images that hardly overlap, or that are blank.
        with suppress(RuntimeError):
            matrix = _registered(series, reference, stages, coarse, near)
            moved = series.grid.holding(series.pixels).moved(matrix)
            beside = reference.grid.cropped(box).sample(moved)[0]
            found = Alignment(matrix, _agreement(reference.pixels[0][box], beside, deep))
            best = max(best, found, key=lambda each: each.agreement)
        if best.agreement >= CONVINCING:
            break
    return best


def _registered(
    series: Organ,
    reference: Organ,
    stages: Sequence[Stage],
    box: tuple[slice, ...],
    mask: np.ndarray,
) -> np.ndarray:
    """The matrix of an ``Alignment``, found on the ``mask`` within that box of the reference."""
    centre = _centre(reference)
    starts = [_rigid(centre, shift) for shift in (np.zeros(3), _centre(series) - centre)]
    for sigma, *steps in stages:
        fixed, moving = _smoothed(reference, sigma, box), _smoothed(series, sigma)
        method = _method(fixed, mask)
        if len(starts) > 1:
            starts = [max(starts, key=partial(_information, method, fixed, moving))]
        _optimise(method, fixed, moving, starts[0], *steps)
    return _matrix(starts[0])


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
    """Run the registration, which changes ``transform`` in place."""
    method.SetInitialTransform(transform, inPlace=True)
    method.SetOptimizerAsRegularStepGradientDescent(
        first_step, last_step, numberOfIterations=60, gradientMagnitudeTolerance=1e-9
    )
    method.SetOptimizerScales([RADIUS_MM**2] * 3 + [1] * 3)
    method.Execute(fixed, moving)


def _agreement(first: np.ndarray, second: np.ndarray, deep: np.ndarray) -> float:
    """For two images on one grid, with ``deep`` on every second voxel of it.

    The correlation is local and unsigned, since two sequences may rank two tissues either way.
    """

    def local(values: np.ndarray) -> np.ndarray:
        return blurred(values, np.full(3, 3.0))

    def detail(smooth: np.ndarray) -> np.ndarray:
        coarse = np.ascontiguousarray(smooth[::2, ::2, ::2])
        return coarse - blurred(coarse, np.ones(3))

    smooth = [blurred(image / (np.ptp(image) or 1), np.full(3, 0.8)) for image in (first, second)]
    x = detail(smooth[0])
    energy = local(x * x)

    def correlation(shift: tuple[int, int, int]) -> float:
        y = detail(np.roll(smooth[1], shift, (0, 1, 2)))
        each = np.abs(local(x * y)) / np.sqrt(energy * local(y * y) + 1e-14)
        return float(each[deep].sum() / max(1, deep.sum()))

    return correlation((0, 0, 0)) - (correlation((2, 2, 1)) + correlation((-1, -2, 2))) / 2


def _matrix(transform: sitk.Euler3DTransform) -> np.ndarray:
    """The inverse of ITK's transform, which takes the reference's positions to the series'."""
    *angles, x, y, z = transform.GetParameters()
    matrix = np.eye(4)
    if np.linalg.norm([*np.multiply(angles, RADIUS_MM), x, y, z]) >= NEGLIGIBLE_MM:
        matrix[:3, :3] = np.reshape(transform.GetMatrix(), (3, 3))
        matrix[:3, 3] = transform.TransformPoint((0, 0, 0))
    return np.linalg.inv(matrix)
