"""Learn what a model's familiar inputs look like, so that it can doubt the others."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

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

Limits = TypeVar("Limits", DoubtLimits, OrganLimits)


def calibrated(
    predictor: Predictor,
    extractor: Model | None,
    samples: Sequence[Sample],
    recipe: Recipe,
    parent: Model | None = None,
) -> Model:
    """The trained parts as one model, with its limits of doubt.

    A parent's limits are kept, unless there are as many cases as any calibration uses.
    """
    familiar = whole = None
    if parent and len(samples) < MOST_CASES:
        familiar = _inherited_limits(predictor, parent.predictor, samples)
    if parent and extractor is parent.extractor:
        whole = parent.manifest.unet.whole
    if extractor and not whole:
        whole = organ_limits(extractor, samples)
    familiar = familiar or doubt_limits(predictor, samples, recipe)
    manifest = recipe.manifest().with_runtime(
        familiar=familiar and _with_margins(familiar, recipe),
        extractor=extractor and extractor.manifest,
        whole=whole and _with_margins(whole, recipe),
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
    may_be_empty = augmentation.healed > 0 or not all(s.foreground_points for s in samples)
    predictor.resemblance, limits = limits_of(plain, torch.stack(pairs), may_be_empty=may_be_empty)
    return _with_margins(limits, recipe)


def limits_of(
    evidence: Sequence[Evidence], features: Tensor, *, may_be_empty: bool
) -> tuple[FeatureGaussian, DoubtLimits]:
    """The model of the (cases, copies, n) features of familiar cases, and the limits they keep.

    Too few cases leave the model blank, so that it finds no input distant.
    """
    gaussian, distance = FeatureGaussian(features.shape[-1]), 1.0
    if len(features) >= FEWEST_CASES:
        folds = torch.arange(len(features)) % FOLDS
        apart = [_fit(features[folds != fold])(features[folds == fold]) for fold in range(FOLDS)]
        gaussian, distance = _fit(features), ROOM * float(torch.cat(apart).quantile(0.95))
    certainties = [each.certainty for each in evidence if each.certainty] or [0]
    margin = 0.7 if may_be_empty else 0.8  # a lesion may rightly be small, and so less certain
    return gaussian, DoubtLimits(
        least_light=0.15 * min(each.light for each in evidence),
        least_certainty=margin * min(certainties),
        usual_certainty=float(np.quantile(certainties, 0.1)),
        greatest_distance=distance,
        may_be_empty=may_be_empty,
    )


def organ_limits(extractor: Model, samples: Sequence[Sample]) -> OrganLimits:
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
        greatest_end=max(FLATNESS * np.median(ends), 1.1 * ends.max()),
    )


def _inherited_limits(
    predictor: Predictor, parent: Predictor, samples: Sequence[Sample]
) -> DoubtLimits | None:
    """Give the predictor its parent's ``resemblance``, moved as far as its features have moved."""
    if limits := parent.manifest.unet.familiar:
        images = (sample.image.normalised() for sample in _some(samples))
        moves = [
            predictor.predict(image).evidence.features
            - Predictor.predict(parent, image).evidence.features  # never that of an expert
            for image in images
        ]
        predictor.resemblance.load_state_dict(parent.resemblance.state_dict())
        predictor.resemblance.mean += torch.stack(moves).mean(dim=0)
    return limits


def _with_margins(limits: Limits, recipe: Recipe) -> Limits:
    given = recipe.doubt.model_dump(include=set(type(limits).model_fields), exclude_none=True)
    return limits.model_copy(update=given)


def _as_served(sample: Sample, recipe: Recipe, rng: Generator) -> Sample:
    """A study with some of its series, as in training; any other sample as it is."""
    if not recipe.inputs:
        return sample
    names = sample.volume.inputs
    return sample.subset([names[at] for at in kept_series(len(names), recipe.augmentation, rng)])


def _some(samples: Sequence[Sample]) -> Iterable[Sample]:
    return tracked(samples[:: -(-len(samples) // MOST_CASES)], "Calibrating")


def _fit(features: Tensor) -> FeatureGaussian:
    """Fit a Gaussian to features of shape (cases, copies, n)."""
    features = features.flatten(0, 1)
    independent = (features.std(dim=0).double() + 1e-3).square().diag()
    precision = torch.lerp(features.double().T.cov(), independent, SHRINKAGE).inverse()
    gaussian = FeatureGaussian(features.shape[1])
    gaussian.mean = features.mean(dim=0)
    gaussian.whitening = torch.linalg.cholesky(precision).float()
    return gaussian
