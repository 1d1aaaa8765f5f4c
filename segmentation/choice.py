"""Which of a model's experts suits an image, told from the image's domain."""

import numpy as np
import torch
from torch import Tensor, nn

from segmentation.doubt import pooled
from segmentation.network import AdaptiveUNet
from segmentation.view import View

PERCENTILES = (0.5, 2, 5, 10, 20, 35, 65, 80, 90, 95, 98, 99.5)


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


def chooser(network: AdaptiveUNet, experts: int) -> nn.Linear:
    """From a domain to a score for each expert."""
    architecture = network.architecture
    code_size = architecture.prior.code_size(network.dimensions) if architecture.prior else 0
    statistics = 4 * architecture.widths[0] + sum(architecture.widths)
    return nn.Linear(code_size + statistics + len(PERCENTILES), experts)
