"""Tell which layout a folder is in."""

from dataclasses import replace
from pathlib import Path

from training.data.brats import brats_folders, read_brats
from training.data.dataset import Dataset, Target
from training.data.decathlon import read_decathlon
from training.data.dicom import read_dicom
from training.data.files import image_files
from training.data.folders import read_folders
from training.errors import TrainingError
from training.recipe import Settings, set_options

PARTS = ("train", "test")


def open_dataset(
    folder: Path,
    *,
    testing: bool = False,
    settings: Settings | None = None,
    target: Target | None = None,
) -> Dataset:
    """List a folder's cases. Where it has ``train/`` and ``test/``, take the one that applies.

    Args:
        settings: A recipe, whose table ``sets.NAME`` may say more about the data set of that name.
        target: The model that the cases are for, if it exists already.
    """
    if not folder.is_dir():
        raise TrainingError(f"{folder} is not a folder")
    whole = folder.resolve()
    name = whole.parent.name if whole.name in PARTS else whole.name
    about = set_options(settings or {}, name)
    if (folder / PARTS[testing]).is_dir():
        folder /= PARTS[testing]
    elif (folder / PARTS[not testing]).is_dir():
        raise TrainingError(f"{folder} has no {PARTS[testing]}/: name the folder to use in it")

    if (folder / "dataset.json").is_file():
        dataset = read_decathlon(folder, name, testing=testing)
    elif (folder / "imagesTr").is_dir():
        raise TrainingError(f"{folder} has imagesTr/ but no dataset.json")
    elif image_files(folder / "images"):
        dataset = read_folders(folder, name)
    elif brats_folders(folder):
        dataset = read_brats(folder, name, empty=about.empty)
    else:
        dataset = read_dicom(folder, name, target)
    if not dataset.cases:
        raise TrainingError(
            f"{folder} has no cases: expected images/ and labels/, dataset.json with imagesTr/ "
            "and labelsTr/, BraTS case folders, or DICOM images with their SEGs"
        )
    names = tuple(name.lower() for name in dataset.channels)
    cases = (
        replace(
            case,
            channels=case.channels or names,
            values=case.values if about.labels is None else about.labels,
            repeats=about.repeats,
            stripped=about.stripped,
        )
        for case in dataset.cases
    )
    return replace(dataset, cases=tuple(cases), defers=about.empty or about.labels is not None)
