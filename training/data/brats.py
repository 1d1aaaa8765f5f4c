"""BraTS: a folder per case, with a file per sequence and one of labels."""

import re
from pathlib import Path

from training.data.dataset import Dataset
from training.data.files import file_case, image_files
from training.errors import refuse

SEQUENCES = ("t1", "t1ce", "t2", "flair")
SINCE_2023 = {"t1n": "t1", "t1c": "t1ce", "t2w": "t2", "t2f": "flair"}
ABNORMAL = {"value": "49755003", "scheme": "SCT", "meaning": "Morphologically Abnormal Structure"}
NEOPLASM = {"value": "108369006", "scheme": "SCT", "meaning": "Neoplasm"}


def brats_folders(folder: Path) -> list[Path]:
    """Case folders, also within grade folders such as ``HGG/``."""
    files = (path for depth in ("*/", "*/*/") for path in folder.glob(f"{depth}[!.]*.nii*"))
    named = (path for path in files if _role(path.name.split(".nii")[0]) in (*SEQUENCES, "seg"))
    return sorted({path.parent for path in named})


def read_brats(folder: Path, name: str) -> Dataset:
    cases = {
        case.name: {_role(stem): path for stem, path in image_files(case).items()}
        for case in brats_folders(folder)
    }
    channels = tuple(role for role in SEQUENCES if any(role in files for files in cases.values()))
    refuse(
        [
            f"case {case} has no {role} file"
            for case, files in cases.items()
            for role in (*(channels or SEQUENCES[:1]), "seg")
            if role not in files
        ]
    )
    # The releases from 2023 on renamed the files, and the enhancing tumour from 4 to 3.
    enhancing = 3 if any("-seg." in files["seg"].name for files in cases.values()) else 4
    regions = {
        "Whole tumour": [1, 2, enhancing],
        "Tumour core": [1, enhancing],
        "Enhancing tumour": [enhancing],
    }
    return Dataset(
        name,
        tuple(
            file_case(case, [files[role] for role in channels], files["seg"])
            for case, files in cases.items()
        ),
        channels,
        [
            {"label": label, "values": values, "category": ABNORMAL, "type": NEOPLASM}
            for label, values in regions.items()
        ],
        ("MR",),
    )


def _role(stem: str) -> str:
    role = re.split("[_-]", stem)[-1].lower()
    return SINCE_2023.get(role, role)
