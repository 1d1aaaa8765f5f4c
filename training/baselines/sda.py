"""The self domain-adapted network, SDA (He et al., 2020).

Auto-encoders learn what the source's input, features and predictions look like. On the target,
small adaptors are fitted until those auto-encoders reconstruct them well again.
"""

from collections.abc import Iterator, Sequence
from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn import functional

from segmentation.network.dimensions import CONVOLUTION, resize
from segmentation.network.unet import AdaptiveUNet
from segmentation.predictor import Predictor
from training.baselines.episodes import descend, unlabelled_batches
from training.batches import Batch
from training.recipe import Recipe
from training.samples import Sample

SOURCE_STEPS = 200
HIDDEN = 16


class ImageAdaptor(nn.Module):
    """A free, non-linear change of each pixel's values, which starts as none."""

    def __init__(self, dimensions: int, width: int) -> None:
        super().__init__()
        last = CONVOLUTION[dimensions](HIDDEN, width, 1)
        for parameter in last.parameters():
            nn.init.zeros_(parameter)
        self.change = nn.Sequential(CONVOLUTION[dimensions](width, HIDDEN, 1), nn.LeakyReLU(), last)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.change(x)


class Adapted(nn.Module):
    """An encoder block followed by a 1×1 adaptor, and the first also led by one."""

    def __init__(self, block: nn.Module, before: nn.Module, after: nn.Module) -> None:
        super().__init__()
        self.block, self.before, self.after = block, before, after

    def forward(self, x: Tensor, *context: Tensor) -> Tensor:
        self.input = self.before(x)
        self.output = self.after(self.block(self.input, *context))
        return self.output


def adapt_features(
    model: Predictor, sources: Sequence[Sample], targets: Sequence[Sample], recipe: Recipe
) -> Iterator[Predictor]:
    """A copy of the model, with adaptors, after each epoch."""
    torch.manual_seed(recipe.seed)
    model = deepcopy(model)
    network = model.network.requires_grad_(False).eval()
    adaptors = _insert_adaptors(network).to(network.device).requires_grad_(False)
    source, target = (unlabelled_batches(part, model, recipe) for part in (sources, targets))
    coders = nn.ModuleList(map(_autoencoder, _taps(network, source[0]))).to(network.device)

    def reconstruction(batch: Batch) -> Tensor:
        pairs = zip(coders, _taps(network, batch), strict=True)
        errors = [functional.mse_loss(resize(coder(x), x.shape[2:]), x) for coder, x in pairs]
        return torch.stack(errors).sum()

    def adaptation(batch: Batch) -> Tensor:
        _, *of_features = adaptors
        weights = (adaptor.get_parameter("weight") for adaptor in of_features)
        return reconstruction(batch) + sum(map(_distortion, weights))

    steps = min(SOURCE_STEPS, recipe.training.steps)
    next(descend(coders.parameters(), reconstruction, source, steps=steps))
    return (model for _ in descend(adaptors.parameters(), adaptation, target, steps=len(targets)))


def _insert_adaptors(network: AdaptiveUNet) -> nn.ModuleList:
    def identity(width: int) -> nn.Module:
        adaptor = CONVOLUTION[network.dimensions](width, width, 1, bias=False)
        nn.init.dirac_(adaptor.weight)
        return adaptor

    inputs = network.get_parameter("encoder.0.0.convolution.weight").shape[1]
    first = ImageAdaptor(network.dimensions, inputs)
    adaptors = nn.ModuleList([first, *map(identity, network.architecture.widths)])
    for level, block in enumerate(network.encoder):
        before = nn.Identity() if level else adaptors[0]
        network.encoder[level] = Adapted(block, before, adaptors[level + 1])
    return adaptors


def _taps(network: AdaptiveUNet, batch: Batch) -> list[Tensor]:
    """The adapted input, each level's adapted features, and the prediction."""
    probabilities = network(batch.inputs).sigmoid()
    blocks = [block for block in network.encoder if isinstance(block, Adapted)]
    return [blocks[0].input, *(block.output for block in blocks), probabilities]


def _autoencoder(example: Tensor) -> nn.Module:
    convolution, width = CONVOLUTION[example.ndim - 2], example.shape[1]
    return nn.Sequential(
        convolution(width, HIDDEN, 3, stride=2, padding=1),
        nn.ReLU(),
        convolution(HIDDEN, width, 3, padding=1),
    )


def _distortion(weight: Tensor) -> Tensor:
    """How far an adaptor is from orthogonal; without this it would collapse the features."""
    matrix = weight.flatten(1)
    return (matrix.T @ matrix - torch.eye(len(matrix), device=matrix.device)).square().sum()
