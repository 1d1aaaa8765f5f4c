"""Teach a model's chooser to tell its experts' channels apart, and each from its negative."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from segmentation.choice import domain, inversion
from segmentation.model import Frame, Model
from segmentation.scan import ScanFrame
from training.calibrate import FEWEST_CASES, FOLDS
from training.gaussians import discriminant
from training.progress import tracked
from training.recipe import Recipe
from training.samples import Sample, disguised

GUISES = 4
MOST_CASES = 50
LEAST_LEAD = 3.0  # log-odds; negatives are rare, and one of T2 is rather like a true T1
PASSED = 0.995


def teach_chooser(
    model: Model, samples: Sequence[Sample], channels: list[tuple[str, ...]], recipe: Recipe
) -> None:
    """``channels`` are in the order of the experts."""
    assert model.chooser
    stacks = list(dict.fromkeys(sample.stack for sample in samples))
    stacks = stacks[:: -(-len(stacks) // MOST_CASES)]
    some = [sample for sample in samples if sample.stack in stacks]
    examples = [*some, *(replace(s, frame=_negative(s.frame)) for s in some)] * GUISES
    own, count = [channels.index(sample.channels) for sample in some], len(channels)
    classes = torch.tensor([*own, *(count + number for number in own)] * GUISES)
    cases = torch.tensor([stacks.index(example.stack) for example in examples])
    domains = _domains(model, examples, samples, recipe)
    weight, bias = discriminant(domains, classes)
    bias[count:] -= _lead(domains, classes, cases, count)
    model.chooser.load_state_dict({"weight": weight, "bias": bias})


def _negative(frame: Frame) -> Frame:
    """Inverted, except that the background stays dark."""
    window = frame.settings.intensity if isinstance(frame, ScanFrame) else None
    pixels = frame.pixels.clip(*window) if isinstance(window, tuple) else frame.pixels
    low, high = pixels.min(), pixels.max()
    return replace(frame, pixels=np.where(pixels > low, high - pixels + low, low))


def _domains(
    model: Model, examples: list[Sample], donors: Sequence[Sample], recipe: Recipe
) -> Tensor:
    """The first round of the examples as they are, and the rest in other guises."""
    augmentation = recipe.augmentation.model_copy(update={"blended": 0})
    rng, domains = np.random.default_rng([recipe.seed, 5]), []
    for number, example in enumerate(tracked(examples, "Telling the channels apart")):
        if number < len(examples) // GUISES:
            view = example.frame.view()
        else:
            view = disguised(example, donors, augmentation, rng)[1]
        domains.append(domain(model.network, view, model.code(view)))
    return torch.stack(domains)


def _lead(domains: Tensor, classes: Tensor, cases: Tensor, experts: int) -> float:
    """How far a negative must lead, for true images of cases outside the fit to pass."""
    if cases.max() + 1 < FEWEST_CASES:
        return math.inf
    leads = []
    for fold in range(FOLDS):
        outside = cases % FOLDS == fold
        weight, bias = discriminant(domains[~outside], classes[~outside])
        leads.append(inversion(domains[outside & (classes < experts)].double() @ weight.T + bias))
    return max(LEAST_LEAD, float(torch.cat(leads).quantile(PASSED)))
