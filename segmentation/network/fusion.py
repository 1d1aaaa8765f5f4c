"""The first layer of a network that reads a study, in which its series become one image."""

from itertools import compress

import torch
from torch import Tensor, nn
from torch.nn import functional

from segmentation.network.adabn import AdaBN
from segmentation.plans import Fusion

SAMPLED = 13  # one block in this many is measured
STYLE_SPREAD = 0.5  # of σ(Y) and μ(Y) at the start, so that sequences differ from the first step


class SeriesFusion(nn.Module):
    """Gives each block of voxels features from each series, and sums them over the series.

    The layer sees one block at a time, which is too little to know its sequence. Either the
    series' domain code tells it through AdaBN, or each input has weights of its own.
    """

    def __init__(
        self, fusion: Fusion, channels: int, width: int, inputs: int, code_size: int
    ) -> None:
        super().__init__()
        self.shared, self.inputs = fusion.kind == "adabn", inputs
        self.code_size = code_size if self.shared else inputs
        copies = 1 if self.shared else inputs
        self.weight = nn.Parameter(torch.randn(copies, channels, fusion.width) / channels**0.5)
        self.norm = AdaBN(fusion.width, code_size=self.code_size)
        if self.shared:
            nn.init.normal_(self.norm.style, std=STYLE_SPREAD * code_size**0.5)
        self.narrow = nn.Linear(fusion.width, width)
        self.widen = nn.Linear(width, fusion.width)
        self.skip = nn.Linear(fusion.width, fusion.width, bias=False)

    def forward(self, x: Tensor, codes: Tensor, slots: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Fuse (series, channels, *space), whose codes and slots are as in ``NetworkInput``.

        Returns:
            The first block's input, (images, width, *space); the fused features for ``refined``;
            and each image's code for the later layers, which says what sequences it has.
        """
        members = functional.one_hot(slots[:, 0]).T.to(codes)
        if not self.shared:
            codes = functional.one_hot(slots[:, 1], self.inputs).to(codes)
        blocks = x.movedim(1, -1).flatten(1, -2)
        weights = self.weight[slots[:, 1] % len(self.weight)]
        # The layer is linear, so AdaBN can be measured on a sample, and folded into the weights.
        moments = self.norm.observe(blocks[:, ::SAMPLED] @ weights) if self.training else None
        scales, shifts = self.norm.coefficients(codes, moments)
        features = list(map(torch.addmm, shifts, blocks, weights * scales[:, None]))
        fused = torch.stack([self._fused(list(compress(features, row))) for row in members])
        fused = fused.unflatten(1, x.shape[2:])
        return self.narrow(fused).movedim(-1, 1), fused, members @ codes

    def refined(self, decoded: Tensor, fused: Tensor) -> Tensor:
        """The decoder's features joined to the fused ones, which still hold each voxel's level."""
        return self.skip(fused).add_(self.widen(decoded.movedim(1, -1))).relu_().movedim(-1, 1)

    def _fused(self, features: list[Tensor]) -> Tensor:
        """Channels of their own are summed as a convolution would; shared ones after the ReLU."""
        first, *others = map(torch.relu_, features) if self.shared else features
        total = sum(others, first) * len(features) ** -0.5 if others else first
        return total if self.shared else total.relu()
