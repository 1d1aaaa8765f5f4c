"""The paper's loss."""

from torch import Tensor
from torch.nn import functional


def segmentation_loss(
    logits: Tensor, targets: Tensor, shown: Tensor, *, bce_weight: float
) -> Tensor:
    """``λ·BCE + Dice``, for (images, segments, *space), where (images, segments) is ``shown``.

    Dice is taken over the whole batch, for each segment, so an empty patch is a fair example.
    """
    counted = shown.flatten().nonzero()[:, 0]
    logits, targets = (
        x.flatten(0, 1).flatten(1).index_select(0, counted) for x in (logits, targets)
    )
    logits = logits.float()
    chances = logits.sigmoid()
    segments = functional.one_hot(counted % shown.shape[1], shown.shape[1]).float()
    shared = (chances * targets).sum(1) @ segments
    dice = (2 * shared + 1) / ((chances.sum(1) + targets.sum(1)) @ segments + 1)
    entropy = functional.binary_cross_entropy_with_logits(logits, targets, reduction="sum")
    return bce_weight * entropy / max(1, logits.numel()) + 1 - dice.mean()
