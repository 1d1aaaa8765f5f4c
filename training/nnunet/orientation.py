"""Find out how the volumes that an nnU-Net was trained on were stored.

Most of its readers take a file's axes as they come, and its plans don't record them.
"""

import json
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from segmentation.nnunet.arrays import orientation_of
from segmentation.nnunet.settings import REORIENTING
from training.data.files import VOLUMES
from training.derive import SIDED
from training.errors import TrainingError
from training.nnunet.folder import TrainedFolder

MOST_FILES = 200


def takes_pictures(folder: TrainedFolder) -> bool:
    """nnU-Net reads a picture as one very thick slice, which it then puts first."""
    return folder.plans["original_median_shape_after_transp"][0] == 1


def find_orientation(
    folder: TrainedFolder, checkpoint: dict[str, Any], given: str | None, familiar: Path | None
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
    if any(map(SIDED.search, folder.dataset["labels"])) or not _was_mirrored(checkpoint):
        raise TrainingError(
            "the model can tell an image from its mirror image, and nothing shows how its "
            f"training volumes were oriented: {advice}"
        )
    return "LPS", (
        "It was trained with mirroring along every axis, so LPS, RAS and LAS serve alike. Nothing "
        f"shows whether its volumes were stored as axial slices; if they were not, {advice}."
    )


def _was_mirrored(checkpoint: dict[str, Any]) -> bool:
    """Whether it learnt from images that were flipped along each axis of its kernels."""
    dimensions = max(weight.ndim for weight in checkpoint["network_weights"].values()) - 2
    return len(checkpoint.get("inference_allowed_mirroring_axes") or ()) == dimensions


def _evidence(folder: TrainedFolder, familiar: Path | None) -> Iterator[tuple[str, Iterator[Path]]]:
    """Files that have the grids of the training images, the surest first."""
    for results in ("fold_*/validation", "crossval_results*"):
        yield "of its validation results", folder.path.glob(f"{results}/[!.]*")
    for home in _data_folders(folder):
        for part in ("imagesTr", "gt_segmentations"):
            yield f"files in its {part}", (home / part).glob("[!.]*")
    if familiar:
        yield "familiar images", familiar.rglob("[!.]*")


def _data_folders(folder: TrainedFolder) -> Iterator[Path]:
    """Where the data set may be: by nnU-Net's variables, its log, or beside its results."""
    name, roots = folder.plans["dataset_name"], ("nnUNet_raw", "nnUNet_preprocessed")
    yield from (Path(os.environ[root], name) for root in roots if os.environ.get(root))
    for log in folder.path.glob("fold_*/debug.json"):
        with suppress(KeyError, TypeError, ValueError):
            yield Path(json.loads(log.read_bytes())["preprocessed_dataset_folder_base"])
    yield from (folder.path.resolve().parent.parent.parent / root / name for root in roots)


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
