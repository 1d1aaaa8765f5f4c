"""Read the folder that ``nnUNetv2_train`` leaves."""

import json
import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from training.errors import TrainingError
from training.progress import console

PLANS, DATASET = "plans.json", "dataset.json"


@dataclass(frozen=True)
class TrainedFolder:
    """A trainer's folder, such as ``Dataset009_Spleen/nnUNetTrainer__nnUNetPlans__3d_fullres``.

    Attributes:
        checkpoints: The file of each fold that is to be used, by the fold's name.
    """

    path: Path
    plans: dict[str, Any]
    dataset: dict[str, Any]
    checkpoints: dict[str, Path]

    @classmethod
    def open(cls, folder: Path, folds: Sequence[str], checkpoint: str) -> Self:
        """``folder`` may also be a data set's, if that holds one model."""
        found = [folder] if (folder / PLANS).is_file() else _models_in(folder)
        if len(found) != 1:
            raise TrainingError(
                f"{folder} holds several models; name one: {', '.join(p.name for p in found)}"
                if found
                else f"{folder} is no trained nnU-Net v2: expected {PLANS}, {DATASET} and fold_0/"
            )
        (path,) = found
        return cls(
            path, _json(path / PLANS), _json(path / DATASET), _folds(path, folds, checkpoint)
        )


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Unpickle tensors, plain values and the NumPy values of nnU-Net's log, and nothing else."""
    makers = np.float64(0).__reduce__()[0], np.empty(0).__reduce__()[0]
    allowed: list[Any] = [
        np.dtype,
        np.ndarray,
        *(type(np.dtype(code)) for code in "?bBhHiIlLqQefdU"),
        *(
            (maker, f"numpy.{core}.multiarray.{getattr(maker, '__name__', '')}")
            for maker in makers
            for core in ("core", "_core")
        ),
    ]
    try:
        with torch.serialization.safe_globals(allowed):
            checkpoint = torch.load(path, "cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise TrainingError(
            f"{path} holds more than weights and numbers, or is damaged, so it is not loaded"
        ) from error
    except (EOFError, LookupError, RuntimeError, ValueError) as error:
        raise TrainingError(f"{path} is damaged, or is no checkpoint") from error
    if (
        not isinstance(checkpoint, dict)
        or not {"network_weights", "init_args"} <= checkpoint.keys()
    ):
        raise TrainingError(f"{path} is no checkpoint of nnU-Net v2")
    return checkpoint


def _models_in(folder: Path) -> list[Path]:
    return sorted(path.parent for path in folder.glob(f"*/{PLANS}"))


def _json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise TrainingError(f"{path} can't be read: {error}") from error


def _folds(folder: Path, wanted: Sequence[str], checkpoint: str) -> dict[str, Path]:
    """Find the wanted folds, or else the numbered ones that have finished, as nnU-Net does."""
    every = {p.name.removeprefix("fold_"): p / checkpoint for p in sorted(folder.glob("fold_*"))}
    ready = {name: path for name, path in every.items() if path.is_file()}
    if lacking := [name for name in wanted if name not in ready]:
        raise TrainingError(f"{folder} has no fold_{lacking[0]}/{checkpoint}")
    if not ready:
        others = sorted({path.name for path in folder.glob("fold_*/*.pth")})
        advice = f"; --checkpoint can name {' or '.join(others)}" if others else ""
        raise TrainingError(f"no fold in {folder} has {checkpoint}{advice}")
    if not wanted and (unfinished := sorted(every.keys() - ready.keys())):
        console.print(f"Left out, as they have no {checkpoint}: folds {', '.join(unfinished)}")
    return {name: ready[name] for name in wanted or [n for n in ready if n != "all"] or ready}
