"""Tell, from the pass that segments it, whether an input is one the model has no business with.

Looking different is not enough, as adapting to other scanners is the model's purpose: an input is
doubted when it looks different and the answer is also unsure, or when the answer is very unsure.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from segmentation.manifest import Familiar

SAMPLED = 200_000


@dataclass(frozen=True)
class Signs:
    """What one pass shows.

    Attributes:
        features: (n,), the mean of each of the network's deepest features over the inside.
        certainty: The Dice that the mask would get if its probabilities were true, from 0 to 1;
            0 for an empty mask.
        light: The view's.
        faint: Whether the mask is empty only because a sizeable but unsure finding was dropped.
    """

    features: Tensor
    certainty: float
    light: float
    faint: bool


class Resemblance(nn.Module):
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
    """From logits (segments, *space), for the union of the segments."""
    step = 1 + inside.size // SAMPLED
    logits = values.reshape(len(values), -1)[:, ::step].max(axis=0)[inside.ravel()[::step]]
    chances, found = torch.from_numpy(logits).sigmoid().numpy(), logits > 0
    return float(2 * chances[found].sum() / (chances.sum() + found.sum())) if found.any() else 0.0


def doubt(signs: Signs, distance: float, familiar: Familiar) -> str | None:
    """Why a person should look first, in plain words; None if there is no reason."""
    if signs.light < familiar.least_light:
        return "the image is nearly black"
    if signs.faint:
        return "the model sees something, but too faintly to mark it"
    rightly_empty = familiar.may_be_empty and signs.certainty == 0
    if signs.certainty < familiar.least_certainty and not rightly_empty:
        return "the model finds little or nothing in the image that it is sure of"
    if signs.certainty <= familiar.usual_certainty and distance > familiar.greatest_distance:
        return "the image is unlike those the model was trained on, and the model is unsure of it"
    return None
