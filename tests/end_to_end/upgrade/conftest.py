import tarfile
from pathlib import Path

import pytest


@pytest.fixture
def old(tmp_path):
    """The data folder that dicom-node 0.1.0 left, beside the images that it was sent."""
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "var"
