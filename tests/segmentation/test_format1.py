"""Bundles of format 1 give what the release that wrote them gave."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import skimage.data

from kit import brains
from kit.imaging import scanner_files
from kit.needs import missing, shared_data
from segmentation.bundle import find_bundle
from segmentation.segmenter import load_segmenter
from segmentation.volume import Volume

RELEASE = "2a05ade"
SEGMENT = """
import sys, numpy as np
from segmentation.bundle import find_bundle
from segmentation.model import Model
from segmentation.volume import Volume
bundle, given = find_bundle(sys.argv[1]), list(np.load("given.npz").values())
prediction = Model.load(bundle).segment(Volume(*given) if given[1:] else given[0])
np.savez("gave", masks=prediction.masks, digest=bundle.digest, doubt=str(prediction.doubt))
"""


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    command = ["git", "archive", RELEASE, "segmentation"]
    archive = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        missing(f"needs a clone that has the commit {RELEASE}")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    return folder


def glioma():
    return next(brains.brats_cases(shared_data("brats/test")))[1]["t1ce"]


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("retinal-vessels", skimage.data.retina),
        ("brain-tumour", glioma),
        ("brain-tumour", lambda: brains.scanned(scanner_files("mr-siemens-t1-sag")[:20])),
    ],
    ids=["photograph", "experts", "part of a head"],
)
def test_a_released_bundle_keeps_its_digest_masks_and_doubts(name, make, release):
    image, folder = make(), release / "segmentation/models" / name
    np.savez(release / "given", *(vars(image).values() if isinstance(image, Volume) else [image]))
    subprocess.run([sys.executable, "-c", SEGMENT, folder], cwd=release, check=True)
    gave, bundle = np.load(release / "gave.npz"), find_bundle(folder)
    prediction = load_segmenter(bundle).segment(image)
    assert bundle.digest == gave["digest"] and bundle.manifest.inputs == ("image",)
    assert np.array_equal(prediction.masks, gave["masks"])
    assert str(prediction.doubts[0].message if prediction.doubts else None) == gave["doubt"]
    assert prediction.masks.any() or prediction.doubts
