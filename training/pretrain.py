"""Pre-train the domain prior generator, of either kind, and store it."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from segmentation.network.prior import DomainPriorGenerator
from segmentation.preprocessor import Preprocessor
from training.data.dataset import Dataset
from training.derive import complete
from training.errors import TrainingError
from training.fingerprint import take_fingerprint
from training.generators.contrast import fit_contrast_generator
from training.generators.thumbnail import fit_thumbnail_generator
from training.progress import tracked
from training.recipe import Recipe, Settings
from training.samples import Sample, prepared


def pretrain_on(dataset: Dataset, settings: Settings) -> DomainPriorGenerator:
    """Pre-train on a data set's images, reading one at a time."""
    unlabelled = settings | {"segments": [{"label": "Any"}], "sets": {}}
    unlabelled.pop("domains", None)  # which only ``shifts`` reads
    fingerprint = take_fingerprint(dataset, stacked=not settings.get("inputs"))
    recipe = complete(unlabelled, dataset, fingerprint)
    preprocessor = Preprocessor(recipe.manifest())
    cases = tracked(dataset.cases, "Preparing")
    samples = (prepared(case, preprocessor, recipe.segments) for case in cases)
    return pretrain(samples, len(dataset.cases), recipe)


def pretrain(samples: Iterable[Sample], count: int, recipe: Recipe) -> DomainPriorGenerator:
    """A frozen generator, fitted to ``count`` samples without their labels."""
    prior, rng = recipe.architecture.prior, np.random.default_rng([recipe.seed, 3])
    if prior is None:
        raise TrainingError("the recipe has no architecture.prior")
    torch.manual_seed(recipe.seed)
    fit = fit_contrast_generator if prior.kind == "contrast" else fit_thumbnail_generator
    return fit(samples, count, prior, recipe, rng).freeze()


def save_prior(generator: DomainPriorGenerator, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    weights = {name: value.contiguous() for name, value in generator.state_dict().items()}
    path.write_bytes(save(weights, {"format": "1"}))


def load_prior(generator: DomainPriorGenerator, path: Path) -> None:
    try:
        generator.load_state_dict(load_file(path))
    except (OSError, SafetensorError) as error:
        raise TrainingError(f"{path} can't be read: {error}") from error
    except RuntimeError as error:
        raise TrainingError(f"{path} was made for other channels or another prior") from error
