"""The optimisers, and the learning rate over a run."""

import math
from collections.abc import Callable, Iterable
from statistics import fmean

import torch
from torch import Tensor, nn

from segmentation.network.unet import AdaptiveUNet
from training.progress import tracked
from training.recipe import Schedule

PRETRAINING_RATE = 3e-3
WARM_UP = 0.02
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, made orthogonal (Jordan et al., 2024), at Adam's size of step.

    ``torch.optim.Muon`` takes no convolution kernels, and works in bfloat16, which most CPUs
    only emulate.
    """

    def __init__(self, kernels: Iterable[nn.Parameter], *, lr: float) -> None:
        super().__init__(kernels, {"lr": lr, "momentum": 0.9, "weight_decay": 0.05})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for kernel in group["params"]:
                gradient, state = kernel.grad.flatten(1), self.state[kernel]
                if not state:
                    state["velocity"] = torch.zeros_like(gradient)
                state["velocity"].lerp_(gradient, 1 - group["momentum"])
                update = orthogonalised(gradient.lerp(state["velocity"], group["momentum"]))
                size = 0.2 * math.sqrt(max(update.shape))
                kernel.mul_(1 - group["lr"] * group["weight_decay"])
                kernel.sub_(update.reshape(kernel.shape), alpha=group["lr"] * size)


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values all brought near 1."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    a, b, c = NEWTON_SCHULZ
    x = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


def optimisers(network: AdaptiveUNet, schedule: Schedule) -> list[torch.optim.Optimizer]:
    """Adam for everything, or Muon for the hidden convolutions and Adam for the rest."""
    rate = schedule.learning_rate
    trained = [(name, p) for name, p in network.named_parameters() if p.requires_grad and p.numel()]
    if schedule.optimiser == "adam":
        return [torch.optim.Adam([p for _, p in trained], lr=rate, fused=True)]
    hidden = {name for name, p in trained if p.ndim > 2 and not name.startswith(("head", "fusion"))}
    return [
        Muon([p for name, p in trained if name in hidden], lr=rate),
        torch.optim.Adam([p for name, p in trained if name not in hidden], lr=rate, fused=True),
    ]


def learning_rate(schedule: Schedule, done: float) -> float:
    """A cosine decay over the share ``done`` of the run; Muon also gets a short warm-up."""
    high, low = schedule.learning_rate, schedule.final_learning_rate
    warmth = min(1, 0.1 + done / WARM_UP) if schedule.optimiser == "muon" else 1
    return warmth * (low + (high - low) * (1 + math.cos(math.pi * done)) / 2)


def minimise(loss: Callable[[], Tensor], parameters: Iterable[nn.Parameter], steps: int) -> float:
    """Pre-train by Adam with a cosine decay, and return the mean loss of the last steps."""
    optimiser = torch.optim.Adam(parameters, PRETRAINING_RATE)
    decay, losses = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps), []
    for _ in tracked(range(steps), "Pre-training"):
        optimiser.zero_grad()
        (value := loss()).backward()
        optimiser.step()
        decay.step()
        losses.append(value.item())
    return fmean(losses[-20:])
