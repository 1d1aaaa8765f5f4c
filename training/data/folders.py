"""``images/`` and ``labels/``, matched by stem."""

import re
from collections import defaultdict
from pathlib import Path

from training.data.cases import Case
from training.data.dataset import Dataset
from training.data.files import VOLUMES, file_case, image_files
from training.errors import refuse

CHANNEL_SUFFIX = re.compile(r"_\d{4}$")


def read_folders(folder: Path, name: str) -> Dataset:
    """The channels of volumes have no names here, so they go by number."""
    cases = paired_cases(folder / "images", folder / "labels")
    is_3d = any(path.name.lower().endswith(VOLUMES) for path in (folder / "images").iterdir())
    count = len(cases[0].read().channels) if cases and is_3d else 0
    return Dataset(name, cases, tuple(map(str, range(count))) if count > 1 else ())


def read_unlabelled(folder: Path) -> Dataset:
    """A plain folder of images, for pre-training."""
    files = image_files(folder).items()
    cases = tuple(file_case(stem, [path], None) for stem, path in files)
    return Dataset(folder.resolve().name, cases)


def paired_cases(images: Path, labels: Path) -> tuple[Case, ...]:
    """A case for each label, whose image has its stem, or is split as ``_0000``, ``_0001``, ..."""
    label_files = image_files(labels)
    channels = defaultdict(list)
    for stem, path in image_files(images).items():
        channels[stem if stem in label_files else CHANNEL_SUFFIX.sub("", stem)].append(path)
    refuse(
        [f"{p[0]} has no label in {labels}" for s, p in channels.items() if s not in label_files]
        + [f"{p} has no image in {images}" for s, p in label_files.items() if s not in channels]
    )
    return tuple(file_case(stem, channels[stem], label) for stem, label in label_files.items())
