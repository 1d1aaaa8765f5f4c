"""Learn what a model's familiar inputs look like, so that it can doubt the others."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from segmentation.doubt import Evidence, FeatureGaussian
from segmentation.model import Model
from segmentation.plans import DoubtLimits, OrganLimits
from segmentation.predictor import Predictor
from training.augment.pipeline import augmenter
from training.batches import kept_series
from training.errors import TrainingError
from training.progress import tracked
from training.recipe import Recipe
from training.samples import Sample

FEWEST_CASES = 8
MOST_CASES = 60
FOLDS = 5
SHRINKAGE = 0.05  # of the features' covariance, towards independent features
ROOM = 1.5  # for good images from other scanners, which lie further out than the training cases
SIZES = 1.6  # an organ may be this many times larger, or smaller, than the median
FLATNESS = 2.0  # and its flattest end this many times the median


def calibrated(
    predictor: Predictor, extractor: Model | None, samples: Sequence[Sample], recipe: Recipe
) -> Model:
    """The trained parts as one model, with its limits of doubt."""
    manifest = recipe.manifest().with_runtime(
        familiar=doubt_limits(predictor, samples, recipe),
        extractor=extractor and extractor.manifest,
        whole=organ_limits(extractor, samples, recipe) if extractor else None,
    )
    return Model.of(manifest, predictor, extractor)


def doubt_limits(
    predictor: Predictor, samples: Sequence[Sample], recipe: Recipe
) -> DoubtLimits | None:
    """Fit the predictor's ``resemblance`` and return its limits; None if the cases are too few.

    Each case counts as it is, and once augmented. Distances are measured from fits that left the
    case out, as a new patient's will be.
    """
    if len(samples) < FEWEST_CASES:
        return None
    rng = np.random.default_rng([recipe.seed, 4])
    augmentation = recipe.augmentation.model_copy(update={"brainless": 0})
    augment = augmenter(augmentation, recipe.dimensions, samples)
    plain: list[Evidence] = []
    pairs = []
    for sample in _some(samples):
        both = (_as_served(each, recipe, rng) for each in (sample, augment(sample, rng)))
        evidence = [predictor.predict(each.image.normalised()).evidence for each in both]
        plain.append(evidence[0])
        pairs.append(torch.stack([each.features for each in evidence]))
    features, folds = torch.stack(pairs), torch.arange(len(pairs)) % FOLDS
    distances = [_fit(features[folds != fold])(features[folds == fold]) for fold in range(FOLDS)]
    predictor.resemblance = _fit(features)
    certainties = [each.certainty for each in plain if each.certainty] or [0]
    may_be_empty = augmentation.healed > 0 or not all(s.foreground_points for s in samples)
    margin = 0.7 if may_be_empty else 0.8  # a lesion may rightly be small, and so less certain
    limits = DoubtLimits(
        least_light=0.15 * min(each.light for each in plain),
        least_certainty=margin * min(certainties),
        usual_certainty=float(np.quantile(certainties, 0.1)),
        greatest_distance=ROOM * float(torch.cat(distances).quantile(0.95)),
        may_be_empty=may_be_empty,
    )
    given = recipe.doubt.model_dump(include=set(DoubtLimits.model_fields), exclude_none=True)
    return limits.model_copy(update=given)


def organ_limits(extractor: Model, samples: Sequence[Sample], recipe: Recipe) -> OrganLimits:
    """The limits of what the extractor finds."""
    finder, volumes = extractor.as_extractor(), (sample.volume for sample in _some(samples))
    organs = (finder.find(v.boxed_grid.holding(v.pixels[:1]), v.settings) for v in volumes)
    sizes, ends = np.transpose([(organ.extent.ml, organ.extent.end) for organ in organs])
    if not sizes.all():
        raise TrainingError("the extractor finds nothing in some of the cases")
    usual = float(np.median(sizes))
    return OrganLimits(
        least_ml=min(usual / SIZES, 0.9 * sizes.min()),
        greatest_ml=max(usual * SIZES, 1.1 * sizes.max()),
        greatest_end=recipe.doubt.greatest_end or max(FLATNESS * np.median(ends), 1.1 * ends.max()),
    )


def _as_served(sample: Sample, recipe: Recipe, rng: Generator) -> Sample:
    """A study with some of its series, as in training; any other sample as it is."""
    if not recipe.inputs:
        return sample
    names = sample.volume.inputs
    return sample.subset([names[at] for at in kept_series(len(names), recipe.augmentation, rng)])


def _some(samples: Sequence[Sample]) -> Iterable[Sample]:
    return tracked(samples[:: -(-len(samples) // MOST_CASES)], "Calibrating")


def _fit(features: Tensor) -> FeatureGaussian:
    """From (cases, copies, n)."""
    features = features.flatten(0, 1)
    independent = (features.std(dim=0).double() + 1e-3).square().diag()
    precision = torch.lerp(features.double().T.cov(), independent, SHRINKAGE).inverse()
    gaussian = FeatureGaussian(features.shape[1])
    gaussian.mean = features.mean(dim=0)
    gaussian.whitening = torch.linalg.cholesky(precision).float()
    return gaussian
