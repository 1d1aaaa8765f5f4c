"""Tell, from the pass that segments it, whether an input is one the model has no business with.

Looking different is not enough, as adapting to other scanners is the model's purpose: an input is
doubted when it looks different and the answer is also unsure, or when the answer is very unsure.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from segmentation.plans import DoubtLimits
from segmentation.segmenter import Doubt

SAMPLED = 200_000
DARK = Doubt("dark", "the image is nearly black")
FAINT = Doubt("faint", "the model sees something, but too faintly to mark it")
UNSURE = Doubt("unsure", "the model finds little or nothing in the image that it is sure of")
UNFAMILIAR = Doubt(
    "unfamiliar",
    "the image is unlike those the model was trained on, and the model is unsure of it",
)


@dataclass(frozen=True)
class Evidence:
    """What one forward pass shows about how familiar its input is.

    Attributes:
        features: (n,), the mean of each of the network's deepest features over the inside.
        certainty: The Dice that the mask would get if its probabilities were true, from 0 to 1;
            0 for an empty mask.
        light: See ``NormalisedImage``.
        faint: Whether the mask is empty only because a sizeable but unsure finding was dropped.
    """

    features: Tensor
    certainty: float
    light: float
    faint: bool


class FeatureGaussian(nn.Module):
    """A Gaussian model of the features of familiar inputs."""

    mean: Tensor
    whitening: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("whitening", torch.zeros(size, size))

    def forward(self, features: Tensor) -> Tensor:
        """The Mahalanobis distance of (..., n) features, as a root mean square."""
        return ((features - self.mean) @ self.whitening).square().mean(dim=-1).sqrt()


def pooled(features: Tensor, inside: np.ndarray) -> Tensor:
    """The mean of (1, channels, *coarse space) over the inside."""
    cover = torch.from_numpy(inside).view(torch.uint8)[None, None]
    weights = functional.interpolate(cover, features.shape[2:]).flatten().to(features) + 1e-6
    return (features[0].flatten(1) @ weights / weights.sum()).cpu()


def certainty(values: np.ndarray, inside: np.ndarray) -> float:
    """Estimate the Dice of the union of the segments, from logits of shape (segments, *space)."""
    step = 1 + inside.size // SAMPLED
    logits = values.reshape(len(values), -1)[:, ::step].max(axis=0)[inside.ravel()[::step]]
    probabilities, found = torch.from_numpy(logits).sigmoid().numpy(), logits > 0
    return (
        float(2 * probabilities[found].sum() / (probabilities.sum() + found.sum()))
        if found.any()
        else 0.0
    )


def doubts_of(evidence: Evidence, distance: float, limits: DoubtLimits) -> list[Doubt]:
    """The first reason for a person to look at the result, if there is one."""
    rightly_empty = limits.may_be_empty and evidence.certainty == 0
    if evidence.light < limits.least_light:
        return [DARK]
    if evidence.faint:
        return [FAINT]
    if evidence.certainty < limits.least_certainty and not rightly_empty:
        return [UNSURE]
    if evidence.certainty <= limits.usual_certainty and distance > limits.greatest_distance:
        return [UNFAMILIAR]
    return []
