"""The demo, installed outside the checkout."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from PIL import Image
from pydicom import dcmread

from kit.needs import missing, program

CHECKOUT = Path(__file__).resolve().parents[2]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_works_once_installed(tmp_path, source):
    """The new environment borrows this one's libraries, but not its link to the checkout."""
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "-n", "-o", tmp_path, CHECKOUT)
        (package,) = tmp_path.glob("*.whl")
    elif program("git") and (CHECKOUT / ".git").exists():
        package = f"git+file://{CHECKOUT}"
    else:
        missing("needs a git checkout")
    venv = tmp_path / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    (libraries,) = venv.glob("lib/python*/site-packages")
    (libraries / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    pip = [venv / "bin/python", "-m", "pip", "install", "--no-deps", "--no-build-isolation"]
    run(*pip, "--ignore-installed", package, cwd=tmp_path)

    here = {"cwd": tmp_path, "env": {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}}
    assert str(libraries) in run(venv / "bin/dicom-node", "models", **here)
    assert len(list(libraries.glob("segmentation/models/*/recipe.toml"))) == 2
    run(venv / "bin/dicom-node", "demo", **here)
    vessels = dcmread(tmp_path / "demo-output/seg.dcm").pixel_array
    assert vessels.shape == (1411, 1411) and 0.04 < vessels.mean() < 0.15
    assert Image.open(tmp_path / "demo-output/overlay.png").width > 500
