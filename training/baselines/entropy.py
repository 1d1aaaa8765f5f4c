"""TENT (Wang et al., 2021) and RN+CR (Hu et al., 2021): tune γ and β on unlabelled images."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy

import torch
from torch import Tensor
from torch.nn import functional

from segmentation.network.dimensions import MAX_POOL
from segmentation.predictor import Predictor
from training.baselines.episodes import descend, unlabelled_batches
from training.recipe import Recipe
from training.samples import Sample

REGIONS = 4  # along each side of a patch


def entropy(logits: Tensor) -> Tensor:
    """TENT's loss: the mean entropy of the pixels' predictions."""
    return (functional.softplus(logits) - logits * logits.sigmoid()).mean()


def nuclear_and_contour(logits: Tensor) -> Tensor:
    """Entropy, less the regional nuclear norm, plus the contour's length.

    The nuclear norm is that of the matrix of each region's mean class probabilities: it grows
    when regions are both confident and unlike each other. The contour is the local range of the
    probabilities.
    """
    probabilities, dimensions = logits.sigmoid(), logits.ndim - 2
    regions = functional.interpolate(probabilities, (REGIONS,) * dimensions, mode="area")
    regions = regions.transpose(0, 1).flatten(1)
    matrices = torch.stack([regions, 1 - regions], dim=-1)
    nuclear = torch.linalg.matrix_norm(matrices, "nuc").mean() / regions.shape[1] ** 0.5
    local_max = MAX_POOL[dimensions](3, stride=1, padding=1)
    contour = (local_max(probabilities) + local_max(-probabilities)).mean()
    return entropy(logits) - nuclear + contour


def tune_normalisation(
    model: Predictor, targets: Sequence[Sample], recipe: Recipe, loss: Callable[[Tensor], Tensor]
) -> Iterator[Predictor]:
    """A copy of the model after each epoch. It normalises by its input's statistics throughout."""
    model = deepcopy(model)
    network = model.network.requires_grad_(False).train()
    affine = [p for name, p in network.named_parameters() if name.endswith(("gamma", "beta"))]
    batches = unlabelled_batches(targets, model, recipe)
    epochs = descend(affine, lambda batch: loss(network(batch.inputs)), batches, steps=len(targets))
    return (model for _ in epochs)
