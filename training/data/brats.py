"""BraTS: a folder per case, with a file per sequence and one of labels."""

import re
from dataclasses import replace
from pathlib import Path

from training.data.cases import Case
from training.data.dataset import Dataset, input_name
from training.data.files import file_case, image_files
from training.errors import refuse

FILES = ("t1", "t1ce", "t2", "flair")  # in the order in which BraTS stacks them
ABNORMAL = {"value": "49755003", "scheme": "SCT", "meaning": "Morphologically Abnormal Structure"}
BRAIN = {"value": "12738006", "scheme": "SCT", "meaning": "Brain"}
TUMOUR = {"category": ABNORMAL, "site": BRAIN, "measurements": ["lesions", "side", "diameters"]}
TYPES = {
    "Whole tumour": {"value": "108369006", "scheme": "SCT", "meaning": "Neoplasm"},
    "Tumour core": {"value": "4147007", "scheme": "SCT", "meaning": "Mass"},
    "Enhancing tumour": {"value": "C113842", "scheme": "NCIt", "meaning": "Enhancing Lesion"},
}


def brats_folders(folder: Path) -> list[Path]:
    """Case folders, also within grade folders such as ``HGG/``."""
    files = (path for depth in ("*/", "*/*/") for path in folder.glob(f"{depth}[!.]*.nii*"))
    named = (path for path in files if _role(path.name.split(".nii")[0]) in (*FILES, "seg"))
    return sorted({path.parent for path in named})


def read_brats(folder: Path, name: str, *, empty: bool = False) -> Dataset:
    """A case has any of the sequences. Unless the set is ``empty``, each needs its labels."""
    cases = {
        case.name: {_role(stem): path for stem, path in image_files(case).items()}
        for case in brats_folders(folder)
    }
    sequences = {case: [s for s in FILES if s in files] for case, files in cases.items()}
    refuse(
        [f"case {case} has no file of any sequence" for case in cases if not sequences[case]]
        + [f"case {case} has no seg file" for case in cases if not (empty or "seg" in cases[case])]
    )
    # The releases from 2023 on renamed the files, and the enhancing tumour from 4 to 3.
    labels = (files["seg"].name for files in cases.values() if "seg" in files)
    enhancing = 3 if any("-seg." in label for label in labels) else 4
    regions = {
        "Whole tumour": [1, 2, enhancing],
        "Tumour core": [1, enhancing],
        "Enhancing tumour": [enhancing],
    }
    return Dataset(
        name,
        tuple(_case(case, sequences[case], files) for case, files in cases.items()),
        tuple(role for role in FILES if any(role in own for own in sequences.values())),
        [
            {"label": label, "values": values, "type": TYPES[label]} | TUMOUR
            for label, values in regions.items()
        ],
        ("MR",),
    )


def _case(name: str, sequences: list[str], files: dict[str, Path]) -> Case:
    images = [files[role] for role in sequences]
    case = file_case(name, images, files.get("seg"), files.get("brain"))
    return replace(case, channels=tuple(sequences))


def _role(stem: str) -> str:
    return input_name(re.split("[_-]", stem)[-1])
