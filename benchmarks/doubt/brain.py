"""Inputs for ``brain-tumour``: good ones, wrong ones, and ever worse ones."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np
import skimage.data
from scipy import ndimage

from kit import brains
from kit.imaging import scanner_files
from segmentation.bundle import find_bundle
from segmentation.model import Model
from segmentation.volume import Volume
from training.data.dataset import Dataset
from training.data.layouts import open_dataset

RECIPE, STEPS = "brain.toml", 1200
SITES = ("CBICA", "TCIA", "2013")
OTHER_SCANS = (
    "ct-ge-tilt-uneven",
    "seg-dcmqi-liver",
    "mr-hitachi-shoulder",
    "enh-philips-t1",
    "mr-siemens-gre-sag",
    "mr-siemens-pd-t2-part",
    "mr-ge-t1-part",
)
PARTS = ((0, 0.5), (0.5, 1), (0.3, 0.7), (0, 0.75), (0.25, 1))  # of the way through the brain


def sets(data: Path) -> dict[str, Dataset]:
    """The training cases by the collection that they came from."""
    whole = open_dataset(data / "brats")
    return {
        site: replace(whole, name=site, cases=tuple(c for c in whole.cases if site in c.name))
        for site in SITES
    }


def groups(data: Path) -> dict[str, Iterable[Volume]]:
    rng = np.random.default_rng(1)
    heads = [brains.scanned(scanner_files(name)) for name in brains.VOLUNTEERS]
    good = [*islice(_volumes(data / "brats/test"), 0, None, 3), *heads]
    stripped = good[: -len(heads)]
    thick = [brains.resliced(volume, 0, 5) for volume in stripped]
    shape = good[0].voxels.shape
    noise = (ndimage.gaussian_filter(rng.normal(100, 20, shape), blur) for blur in (0, 1, 2, 4))
    return {
        "Labelled, test": chain(_volumes(data / "brats/test"), _volumes(data / "brats/test-1mm")),
        "Volunteers' heads": heads,
        "Other anatomy, CT and scanned phantoms": (
            map(brains.scanned, map(scanner_files, OTHER_SCANS))
        ),
        "Drawn phantoms": (_like(good[0], each) for each in _drawn(shape[1:], rng)),
        "Noise or blank": (
            _like(good[0], each) for each in [*noise, np.zeros(shape), np.ones(shape)]
        ),
        "Inverted": (_like(v, v.voxels.max() - v.voxels) for v in good),
        "Inverted within the brain alone": (
            _like(v, (v.voxels.max() - v.voxels) * (v.voxels > 0))
            for v in chain(stripped, thick, _volumes(data / "brats/test-1mm"))
        ),
        "Nearly black": (_like(v, v.voxels * 10 // v.voxels.max()) for v in good),
        "A quarter or more of the brain missing": _parts(good, PARTS),
        "A tenth missing": _parts(good, ((0, 0.9), (0.1, 1))),
        "A twentieth missing": _parts(good, ((0, 0.95), (0.05, 1))),
    }


def degraded(data: Path) -> Iterator[tuple[Volume, np.ndarray]]:
    """Each test series, ever more blurred and noisy, with its whole tumour."""
    rng = np.random.default_rng(1)
    for _, volumes, truth in brains.brats_cases(data / "brats/test"):
        for volume in volumes.values():
            inside = volume.voxels > 0
            for level in range(4):
                soft = ndimage.gaussian_filter(volume.voxels, (0, *[0.7 * level] * 3))
                noisy = rng.normal(soft, 0.08 * level * np.median(volume.voxels[inside]))
                yield _like(volume, np.abs(noisy) * inside), truth[0]


def _volumes(folder: Path) -> Iterator[Volume]:
    return (each for _, volumes, _ in brains.brats_cases(folder) for each in volumes.values())


def _like(volume: Volume, voxels: np.ndarray) -> Volume:
    return replace(volume, voxels=voxels.reshape(volume.voxels.shape).astype(np.float32))


def _drawn(shape: tuple[int, ...], rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Of a brain's size: a ball, a bottle, a shelled ellipsoid and a Shepp-Logan, noisy or not."""
    z, y, x = np.ix_(*(1.5 * (np.arange(n) - n / 2) for n in shape))
    oval = np.sqrt((z / 60) ** 2 + (y / 85) ** 2 + (x / 68) ** 2)
    logan = skimage.data.shepp_logan_phantom()
    logan = ndimage.zoom(logan, np.divide(shape[1:], logan.shape), order=1)
    for clean in (
        z**2 + y**2 + x**2 < 70**2,
        (np.hypot(y, x) < 60) & (abs(z) < 60),
        (oval < 1) + 2.0 * (abs(oval - 1.12) < 0.04),
        logan * (abs(z) < 60),
    ):
        yield from (np.abs(rng.normal(1000.0 * clean, noise)) for noise in (0, 30))


def _parts(volumes: list[Volume], spans: Iterable[tuple[float, float]]) -> Iterator[Volume]:
    """Cut by shares of the brain, as a head that lacks only its neck is a good input."""
    extractor = Model.load(find_bundle("brain-tumour")).extractor
    assert extractor
    for number, volume in enumerate(volumes):
        brain = extractor.segment(volume).masks[0]
        for turn, (start, stop) in enumerate(spans):
            yield brains.part_of(volume, brain, (number + turn) % 3, start, stop)
