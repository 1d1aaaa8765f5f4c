"""The domain prior generator (DPG): a thumbnail of the whole image in, its domain code out."""

from typing import Self

from torch import Tensor, nn

from segmentation.dimensions import BATCH_NORM, CONVOLUTION, MAX_POOL, convolve
from segmentation.manifest import PRIOR_POOL, Prior

CODE_LIMIT = 3.0


class DomainPriorGenerator(nn.Module):
    """The encoder of an auto-encoder, which ``training.pretrain`` trains and then freezes.

    Each value of the code has mean 0 and deviation 1 over the pre-training images. It is clipped
    at 3, so that a very odd image can't drive the AdaBN layers far from where they were trained.
    """

    def __init__(self, prior: Prior, *, dimensions: int, channels: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for width in prior.widths:
            layers += [plain_block(dimensions, channels, width), MAX_POOL[dimensions](PRIOR_POOL)]
            channels = width
        self.encoder = nn.Sequential(*layers[:-1], nn.Flatten())
        self.standardise = nn.BatchNorm1d(prior.code_size(dimensions), eps=1e-3, affine=False)
        self.frozen = False

    def forward(self, thumbnails: Tensor) -> Tensor:
        """(images, channels, side, ...) to (images, code_size)."""
        return self.standardise(self.encoder(thumbnails)).clamp(-CODE_LIMIT, CODE_LIMIT)

    def freeze(self) -> Self:
        """Fix the weights and statistics, even while a network around them trains."""
        self.frozen = True
        return self.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        return super().train(mode and not self.frozen)


class Convolution(nn.Module):
    """Padded to keep the size, and without a bias."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.weight = weight

    def forward(self, x: Tensor) -> Tensor:
        return convolve(x, self.weight, padding=1)


def plain_block(dimensions: int, inputs: int, outputs: int) -> nn.Sequential:
    """Convolution, batch normalisation and ReLU, twice."""
    layers: list[nn.Module] = []
    for width in (inputs, outputs):
        convolution = Convolution(CONVOLUTION[dimensions](width, outputs, 3).weight)
        layers += [convolution, BATCH_NORM[dimensions](outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)
