"""The paper's loss."""

from torch import Tensor
from torch.nn import functional


def segmentation_loss(logits: Tensor, targets: Tensor, *, bce_weight: float) -> Tensor:
    """``λ·BCE + Dice``, for (images, segments, *space).

    Dice is taken over the whole batch, for each segment, so an empty patch is a fair example.
    """
    logits, axes = logits.float(), (0, *range(2, logits.ndim))
    chances = logits.sigmoid()
    dice = (2 * (chances * targets).sum(axes) + 1) / (chances.sum(axes) + targets.sum(axes) + 1)
    entropy = functional.binary_cross_entropy_with_logits(logits, targets)
    return bce_weight * entropy + 1 - dice.mean()
