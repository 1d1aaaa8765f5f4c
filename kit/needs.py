"""What some tests need beyond pip: they skip without it, except in CI, where they fail."""

import os
import shutil
import sysconfig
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
    """This environment's own come last, as pynetdicom installs scripts under DCMTK's names."""
    own = sysconfig.get_path("scripts")
    others = [folder for folder in os.get_exec_path() if Path(folder) != Path(own)]
    search = os.pathsep.join([*others, "/usr/sbin", own])
    return shutil.which(name, path=search) or missing(f"needs the program {name}")
