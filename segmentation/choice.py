"""Which of a model's experts suits an image, told from the image's domain."""

import numpy as np
import torch
from torch import Tensor, nn

from segmentation.doubt import pooled
from segmentation.network import AdaptiveUNet
from segmentation.view import View

PERCENTILES = (0.5, 2, 5, 10, 20, 35, 65, 80, 90, 95, 98, 99.5)
INVERTED = "the image looks inverted, or is of a kind that the model was not trained on"


@torch.no_grad()
def domain(network: AdaptiveUNet, view: View, code: Tensor) -> Tensor:
    """The domain code, the statistics of the encoder's features, and the image's levels.

    The code alone is too poor a guide, as its thumbnail loses the texture that tells MR
    sequences apart.
    """
    pixels, survey = network.inputs(view)
    means = [pooled(level, view.inside) for level in network.encode(pixels, code, survey)]
    measured = network.survey(survey, code)
    moments = [part for variance, mean in measured for part in ((variance + 1e-6).log(), mean)]
    inside = view.pixels[0][view.inside] if view.inside.any() else view.pixels[0].ravel()
    levels = torch.tensor(np.percentile(inside[::5], PERCENTILES), dtype=torch.float32)
    return torch.cat([torch.cat([code, *moments], dim=1)[0].cpu(), *means, levels])


class Chooser(nn.Linear):
    """From a domain to a score for each expert's images, and then for their negatives."""

    def __init__(self, network: AdaptiveUNet, experts: int) -> None:
        architecture = network.architecture
        code_size = architecture.prior.code_size(network.dimensions) if architecture.prior else 0
        statistics = 4 * architecture.widths[0] + sum(architecture.widths)
        super().__init__(code_size + statistics + len(PERCENTILES), 2 * experts)

    def choose(self, features: Tensor) -> tuple[int, str | None]:
        """The number of the expert, and any doubt that the image suits one."""
        scores = self(features)
        return int(scores.chunk(2)[0].argmax()), INVERTED if inversion(scores) > 0 else None


def inversion(scores: Tensor) -> Tensor:
    """From a chooser's (..., scores), how far the best negative leads the best true image."""
    positives, negatives = scores.chunk(2, dim=-1)
    return negatives.amax(dim=-1) - positives.amax(dim=-1)
