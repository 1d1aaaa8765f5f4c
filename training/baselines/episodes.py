"""What the baselines share: epochs of gradient steps over the target's test images."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import torch
from torch import Tensor, nn

from segmentation.predictor import Predictor
from training.batches import Batch, Batches
from training.recipe import Augmentation, Recipe
from training.samples import Sample

LEARNING_RATE = 1e-3
UNCHANGED = Augmentation(appearance=0, warp=0)


def unlabelled_batches(samples: Sequence[Sample], model: Predictor, recipe: Recipe) -> Batches:
    """Training-sized batches of patches, placed without looking at the labels."""
    schedule = recipe.training.model_copy(update={"foreground": 0})
    plain = recipe.model_copy(update={"augmentation": UNCHANGED, "training": schedule})
    return Batches(samples, model.network, plain)


def descend(
    parameters: Iterable[nn.Parameter],
    loss: Callable[[Batch], Tensor],
    batches: Batches,
    *,
    steps: int,
) -> Iterator[None]:
    """Minimise the loss without end, pausing after every epoch of ``steps`` steps."""
    trained = [parameter.requires_grad_() for parameter in parameters]
    optimiser = torch.optim.Adam(trained, LEARNING_RATE)
    step = 0
    while True:
        optimiser.zero_grad()
        loss(batches[step]).backward(inputs=trained)
        optimiser.step()
        step += 1
        if step % steps == 0:
            yield
