"""Gaussian models of feature vectors, fitted to few examples."""

import torch
from torch import Tensor

SHRINKAGE = 0.05


def covariance(deviations: Tensor, spread: Tensor) -> Tensor:
    """Of (examples, n), in float64, shrunk towards independent features of that ``spread``."""
    spread = spread.double() + 1e-3
    return torch.lerp(deviations.double().T.cov(), spread.square().diag(), SHRINKAGE)


def discriminant(features: Tensor, classes: Tensor) -> tuple[Tensor, Tensor]:
    """Fisher's linear discriminant of (examples, n) features: a weight and bias for each class."""
    mean = features.mean(dim=0).double()
    centres = torch.stack([(features - mean)[classes == n].mean(dim=0) for n in classes.unique()])
    within = covariance(features - mean - centres[classes], features.std(dim=0))
    weight = torch.linalg.solve(within, centres.T).T
    return weight, -(weight * (centres / 2 + mean)).sum(dim=1)
