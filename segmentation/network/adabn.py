"""Adaptive batch normalisation, the layer through which an image's domain reaches the network."""

import torch
from torch import Tensor, nn
from torch.nn import functional

EPSILON = 1e-5
MOMENTUM = 0.05

Moments = tuple[Tensor, Tensor]
"""Variance and mean of each channel, each of shape (images, channels)."""


class AdaBN(nn.Module):
    """``z = γ · (σ(Y) · (X − μ(X)) / σ(X) + μ(Y)) + β``, for features X and domain code Y.

    σ(Y) and μ(Y) are a linear map of the code, starting at 1 and 0. μ(X) and σ(X) are the
    moments given, or else those of the batch in training and the stored ones afterwards.
    With ``code_size`` 0 this is ordinary batch normalisation.
    """

    stored_mean: Tensor
    stored_variance: Tensor

    def __init__(self, channels: int, *, code_size: int) -> None:
        super().__init__()
        self.gamma = nn.Parameter(torch.ones(channels))
        self.beta = nn.Parameter(torch.zeros(channels))
        self.style = nn.Parameter(torch.zeros(code_size, 2 * channels))
        # Keeps a step of the optimiser equally large whatever the length of the code.
        self.gain = 1 / max(code_size, 1)
        self.register_buffer("stored_mean", torch.zeros(channels))
        self.register_buffer("stored_variance", torch.ones(channels))

    def forward(self, x: Tensor, code: Tensor, moments: Moments | None = None) -> Tensor:
        """Normalise ``x``, (images, channels, *space), under ``code``, (images, code_size)."""
        if moments is None and self.training:
            x = functional.batch_norm(
                x, self.stored_mean, self.stored_variance, None, None, True, MOMENTUM, EPSILON
            )
            scale, shift = self._styled(code)
        else:
            scale, shift = self.coefficients(code, moments)
        shape = (*scale.shape, *[1] * (x.ndim - 2))
        return (x * scale.view(shape).to(x.dtype)).add_(shift.view(shape))

    def coefficients(self, code: Tensor, moments: Moments | None = None) -> tuple[Tensor, Tensor]:
        """The whole layer as ``z = scale · X + shift``; each of shape (images, channels)."""
        variance, mean = moments or (self.stored_variance, self.stored_mean)
        scale, shift = self._styled(code)
        scale = scale * torch.rsqrt(variance + EPSILON)
        return scale, shift - mean * scale

    def observe(self, features: Tensor) -> Moments:
        """The moments of a batch's (..., channels) features, towards which the stored ones move."""
        variance, mean = torch.var_mean(features.flatten(0, -2).float(), dim=0)
        self.stored_variance.lerp_(variance.detach(), MOMENTUM)
        self.stored_mean.lerp_(mean.detach(), MOMENTUM)
        return variance, mean

    def _styled(self, code: Tensor) -> tuple[Tensor, Tensor]:
        sigma, mu = (code @ self.style * self.gain).chunk(2, dim=1)
        return self.gamma * (1 + sigma), self.gamma * mu + self.beta


def moments_of(x: Tensor) -> Moments:
    """Each image's own moments, from features of shape (images, channels, *space)."""
    space = tuple(range(2, x.ndim))
    mean = x.float().mean(space, keepdim=True)
    return (x - mean).square().mean(space), mean.flatten(1)
