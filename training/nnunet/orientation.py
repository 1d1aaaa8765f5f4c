"""Find out how the volumes that an nnU-Net was trained on were stored.

Most of its readers take a file's axes as they come, and its plans don't record them.
"""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from segmentation.nnunet.arrays import orientation_of
from training.data.files import VOLUMES
from training.derive import SIDED
from training.errors import TrainingError
from training.nnunet.folder import TrainedFolder

REORIENTING = ("NibabelIOWithReorient", "SimpleITKIOWithReorient")
MOST_FILES = 200


def takes_pictures(folder: TrainedFolder) -> bool:
    """nnU-Net reads a picture as one very thick slice, which it then puts first."""
    return folder.plans["original_median_shape_after_transp"][0] == 1


def find_orientation(
    folder: TrainedFolder, given: str | None, familiar: Path | None
) -> tuple[str, str]:
    """The orientation, and a sentence that says how it is known."""
    if (reader := folder.plans["image_reader_writer"]) in REORIENTING:
        return "RAS", f"Its reader, {reader}, turns every volume to RAS."
    if given:
        return given.upper(), f"Its training volumes are said to be in the orientation {given}."
    for source, paths in _evidence(folder, familiar):
        volumes = [path for path in sorted(paths) if path.name.lower().endswith(VOLUMES)]
        if counts := Counter(filter(None, map(_stored_as, volumes[:MOST_FILES]))):
            code, count = counts.most_common(1)[0]
            return code, f"{count} of {counts.total()} {source} are in the orientation {code}."
    advice = "give some of them as --familiar, or their --orientation, such as RAS"
    if any(map(SIDED.search, folder.dataset["labels"])):
        raise TrainingError(
            "the model tells left from right, and nothing shows how its training volumes were "
            f"oriented: {advice}"
        )
    return "LPS", (
        "Nothing shows how its training volumes were oriented, so LPS is assumed, as ITK reads "
        f"an axial series. If they were not, import it again and {advice}."
    )


def _evidence(folder: TrainedFolder, familiar: Path | None) -> Iterator[tuple[str, Iterator[Path]]]:
    """Files that have the grids of the training images, the surest first."""
    yield "of its validation results", folder.path.glob("fold_*/validation/[!.]*")
    for root, part in (("nnUNet_raw", "imagesTr"), ("nnUNet_preprocessed", "gt_segmentations")):
        if base := os.environ.get(root):
            yield f"files in {part}", Path(base, folder.plans["dataset_name"], part).glob("[!.]*")
    if familiar:
        yield "familiar images", familiar.rglob("[!.]*")


def _stored_as(path: Path) -> str | None:
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
    except RuntimeError:
        return None
    if (count := reader.GetDimension()) < 3:
        return None
    return orientation_of(np.reshape(reader.GetDirection(), (count, count))[:3, 2::-1].T)
