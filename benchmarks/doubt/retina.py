"""Inputs for ``retinal-vessels``: good ones, wrong ones, and ever worse ones."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
import pydicom
import skimage.data

from segmentation.segmenter import Image
from training.data.dataset import Dataset
from training.data.files import image_files, read_image
from training.data.layouts import open_dataset

RECIPE, STEPS = "retina.toml", 600
SETS = ("chase", "hrf", "fives", "stare")
SCANS = ("dx-no-geometry", "mr-siemens-t1-sag", "mr-philips-t1-3d", "ct-ge-tilt-uneven")


def pictures(*folders: Path) -> Iterator[Image]:
    return (read_image(path) for folder in folders for path in image_files(folder).values())


def in_a_disc(image: np.ndarray) -> np.ndarray:
    """Tinted and cut round, as if seen through a fundus camera."""
    inside = np.hypot(*(np.indices((800, 800)) - 400))[..., None] < 390
    tinted = np.atleast_3d(cv2.resize(image, (800, 800))) * np.array([1, 0.55, 0.3])
    return (tinted * inside).astype(np.uint8)


def scans(folder: Path) -> Iterator[np.ndarray]:
    for name in SCANS:
        paths = sorted(filter(Path.is_file, (folder / name).iterdir()))
        for path in paths[:: -(-len(paths) // 4)]:
            yield np.atleast_3d(pydicom.dcmread(path).pixel_array.astype(np.float32))


def sets(data: Path) -> dict[str, Dataset]:
    """The training photographs by camera."""
    return {name: open_dataset(data / "fundus" / name) for name in SETS}


def groups(data: Path) -> dict[str, Iterable[Image]]:
    fundus, samples = data / "fundus", Path(skimage.data.__file__).parent
    tests = [fundus / name / "test/images" for name in SETS]
    retinas = ("retina", "microaneurysms")
    files = [path for stem, path in image_files(samples).items() if stem not in retinas]
    others = [np.asarray(read_image(path)) for path in files if path.suffix in (".png", ".jpg")]
    rng = np.random.default_rng(1)
    noise = [rng.integers(256, size=(n, n, 3), dtype=np.uint8) for n in (128, 256, 512, 1024)]
    blank = [np.full((512, 512, 3), level, np.uint8) for level in (0, 60, 128, 255)]
    return {
        "Labelled, CHASE, HRF and FIVES": pictures(*fundus.glob("[chf]*/*/images")),
        "Labelled, STARE": pictures(*fundus.glob("stare/*/images")),
        "Unlabelled clinic photographs": pictures(fundus / "unlabelled"),
        "Inverted": (255 - np.asarray(image) for image in pictures(*tests)),
        "Nearly black": (np.asarray(image) // 25 for image in pictures(*tests)),
        "Noise or blank": [*noise, *blank, *map(in_a_disc, noise + blank)],
        "Other pictures": [*others, *map(in_a_disc, others)],
        "MR, CT and X-ray": scans(data / "dicom"),
    }


def degraded(data: Path) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each STARE test photograph, ever more blurred and noisy, with its vessels."""
    rng = np.random.default_rng(1)
    for case in open_dataset(data / "fundus/stare", testing=True).cases:
        labelled = case.read()
        for level in range(4):
            soft = cv2.GaussianBlur(np.asarray(labelled.image), (0, 0), 0.1 + 1.5 * level)
            noisy = rng.normal(soft, 3 * level).clip(0, 255).astype(np.uint8)
            yield noisy, labelled.labels[0] > 0
