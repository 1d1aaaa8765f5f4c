"""The paper's loss, for labels that may be known only in part."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from segmentation.manifest import Segment
from segmentation.postprocessing import nesting


def segmentation_loss(
    logits: Tensor, targets: Tensor, known: Tensor, *, bce_weight: float
) -> Tensor:
    """``λ·BCE + Dice``, for (images, segments, *space), with each pixel weighted by ``known``.

    Dice is taken over the whole batch, for each segment, so an empty patch is a fair example.
    """
    logits, targets, known = (x.flatten(2) for x in (logits.float(), targets, known))
    wanted, probabilities = targets * known, logits.sigmoid()

    def total(x: Tensor) -> Tensor:
        return x.sum(dim=2).sum(dim=0)

    dice = (2 * total(probabilities * wanted) + 1) / (
        total(probabilities * known) + total(wanted) + 1
    )
    entropy = total(functional.softplus(logits) * known) - total(logits * wanted)
    return bce_weight * entropy.sum() / known.sum().clamp(min=1) + 1 - dice.mean()


def completed(
    targets: Tensor, labelled: Sequence[bool], segments: Sequence[Segment]
) -> tuple[Tensor, Tensor]:
    """The (segments, *space) targets, and from 0 to 1 how well each of their pixels is known.

    A segment that is not labelled is still known to be absent outside a labelled one that holds
    it, and present within a labelled one that it holds.
    """
    targets, known = targets.clone(), torch.zeros_like(targets)
    known[list(labelled)] = 1
    for inner, outer in nesting(segments):
        if labelled[outer] and not labelled[inner]:
            known[inner] = torch.maximum(known[inner], (targets[outer] == 0).float())
        elif labelled[inner] and not labelled[outer]:
            within = (targets[inner] > 0.5).float()
            targets[outer] = torch.maximum(targets[outer], within)
            known[outer] = torch.maximum(known[outer], within)
    return targets, known
