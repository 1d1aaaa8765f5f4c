"""Learn what a model's familiar inputs look like, so that it can doubt the others."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from segmentation.doubt import Resemblance, Signs
from segmentation.manifest import Familiar, WholeOrgan
from segmentation.model import Model
from segmentation.scan import ScanFrame
from training.errors import TrainingError
from training.gaussians import covariance
from training.progress import tracked
from training.recipe import Recipe
from training.samples import Sample, disguised

FEWEST_CASES = 8
MOST_CASES = 60
FOLDS = 5
ROOM = 1.5  # for good images from other scanners, which lie further out than the training cases
SIZES = 1.6  # an organ may be this many times larger, or smaller, than the median
FLATNESS = 2.0  # and its flattest end this many times the median


def calibrate(model: Model, samples: Sequence[Sample], recipe: Recipe) -> Familiar | None:
    """Fit the model's ``resemblance`` and return its limits; None if the cases are too few.

    Each case counts as it is and in one other guise. Distances are measured from fits that left
    the case out, as a new patient's will be.
    """
    if len(samples) < FEWEST_CASES:
        return None
    rng = np.random.default_rng([recipe.seed, 4])
    augmentation = recipe.augmentation.model_copy(update={"brainless": 0})
    plain: list[Signs] = []
    pairs = []
    for sample in _some(samples):
        views = sample.frame.view(), disguised(sample, samples, augmentation, rng)[1]
        signs = [model.examine(view, model.code(view))[1] for view in views]
        plain.append(signs[0])
        pairs.append(torch.stack([each.features for each in signs]))
    features, folds = torch.stack(pairs), torch.arange(len(pairs)) % FOLDS
    distances = [_fit(features[folds != fold])(features[folds == fold]) for fold in range(FOLDS)]
    model.resemblance = _fit(features)
    certainties = [signs.certainty for signs in plain]
    may_be_empty = augmentation.healed > 0 or not all(sample.spots for sample in samples)
    margin = 0.7 if may_be_empty else 0.8  # a lesion may rightly be small, and so less certain
    return Familiar(
        least_light=0.15 * min(signs.light for signs in plain),
        least_certainty=margin * min(filter(None, certainties), default=0),
        usual_certainty=float(np.quantile(certainties, 0.1)),
        greatest_distance=ROOM * float(torch.cat(distances).quantile(0.95)),
        may_be_empty=may_be_empty,
    )


def whole_organ(model: Model, samples: Sequence[Sample]) -> WholeOrgan:
    """The limits of what the model's extractor finds."""
    frames = (s.frame for s in _some(samples) if isinstance(s.frame, ScanFrame))
    organs = (model.organ(frame.grid.holding(frame.pixels)) for frame in frames)
    sizes, ends = np.transpose([(organ.ml, organ.end) for organ in organs])
    if not sizes.all():
        raise TrainingError("the extractor finds nothing in some of the cases")
    usual = float(np.median(sizes))
    return WholeOrgan(
        least_ml=min(usual / SIZES, 0.9 * sizes.min()),
        greatest_ml=max(usual * SIZES, 1.1 * sizes.max()),
        greatest_end=max(FLATNESS * np.median(ends), 1.1 * ends.max()),
    )


def _some(samples: Sequence[Sample]) -> Iterable[Sample]:
    return tracked(samples[:: -(-len(samples) // MOST_CASES)], "Calibrating")


def _fit(features: Tensor) -> Resemblance:
    """From (cases, guises, n)."""
    features = features.flatten(0, 1)
    precision = covariance(features, features.std(dim=0)).inverse()
    resemblance = Resemblance(features.shape[1])
    resemblance.mean = features.mean(dim=0)
    resemblance.whitening = torch.linalg.cholesky(precision).float()
    return resemblance
