"""What some tests need beyond pip: they skip without it, except in CI, where they fail."""

import os
import shutil
from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def missing(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def shared_data(relative):
    path = DATA / relative
    if not path.exists():
        missing(f"needs the public data set ../shared/data/{relative}")
    return path


def program(name):
    search = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
    return shutil.which(name, path=search) or missing(f"needs the program {name}")
