"""Turn a model of any channel into one expert for each, and learn to choose among them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from segmentation.choice import domain
from segmentation.model import Model
from training.calibrate import calibrate
from training.progress import console, tracked
from training.recipe import Recipe
from training.run import claim, fitted
from training.samples import Sample, disguised

OTHERS = 0.15  # of an expert's examples are other channels, so that a wrong choice costs little
GUISES = 5  # of each sample for the chooser to learn from, or as many as make MOST_EXAMPLES
MOST_EXAMPLES = 600
SHRINKAGE = 0.1


def specialised(
    general: Model,
    recipe: Recipe,
    samples: Sequence[Sample],
    validation: Sequence[Sample],
    *,
    folder: Path,
) -> Model:
    """Each expert goes on from ``general``, or its expert of that name, in a subfolder."""
    channels = list(dict.fromkeys(sample.channels for sample in samples))
    experts, limits = [], {}
    for channel in channels:
        name = "+".join(channel)
        console.print(f"The expert for {name}")
        own, checks = ([s for s in part if s.channels == channel] for part in (samples, validation))
        others = [sample for sample in samples if sample.channels != channel]
        repeats = max(1, round(len(others) / len(own) * (1 - OTHERS) / OTHERS))
        run = folder / name.replace("/", "-")
        claim(run, recipe, resume=True)
        start = dict(zip(general.manifest.experts, general.experts, strict=True)).get(name, general)
        experts.append(fitted(recipe, own * repeats + others, checks, folder=run, start=start))
        limits[name] = calibrate(experts[-1], [*checks, *own], recipe)

    model = Model(recipe.manifest().model_copy(update={"experts": limits}), general.network)
    for expert, trained in zip(model.experts, experts, strict=True):
        expert.network, expert.resemblance = trained.network, trained.resemblance
    chosen = list(samples) * min(GUISES, -(-MOST_EXAMPLES // len(samples)))
    classes = torch.tensor([channels.index(sample.channels) for sample in chosen])
    assert model.chooser
    model.chooser.load_state_dict(discriminant(_domains(model, chosen, samples, recipe), classes))
    return model


def discriminant(features: Tensor, classes: Tensor) -> dict[str, Tensor]:
    """Fisher's linear discriminant of (examples, n) features, as a layer's weight and bias."""
    mean, spread = features.mean(dim=0), features.std(dim=0) + 1e-3
    standard = ((features - mean) / spread).double()
    centres = torch.stack([standard[classes == each].mean(dim=0) for each in classes.unique()])
    within = (standard - centres[classes]).T.cov()
    weight = torch.linalg.solve(within.lerp(torch.eye(len(mean)).double(), SHRINKAGE), centres.T).T
    bias = -(weight * centres).sum(dim=1) / 2 - weight @ (mean / spread).double()
    return {"weight": weight / spread, "bias": bias}


def _domains(
    model: Model, chosen: Sequence[Sample], samples: Sequence[Sample], recipe: Recipe
) -> Tensor:
    """Each sample first as it is, and then in other guises."""
    rng, domains = np.random.default_rng([recipe.seed, 5]), []
    for number, sample in enumerate(tracked(chosen, "Telling the channels apart")):
        if number < len(samples):
            view = sample.frame.view()
        else:
            view = disguised(sample, samples, recipe.augmentation, rng)[1]
        domains.append(domain(model.network, view, model.code(view)))
    return torch.stack(domains)
