"""Turn a model of any channel into one expert for each, and learn to choose among them."""

from collections.abc import Sequence
from pathlib import Path

from segmentation.model import Model
from training.calibrate import FEWEST_CASES, calibrate
from training.choosing import teach_chooser
from training.progress import console
from training.recipe import Recipe
from training.run import claim, fitted
from training.samples import Sample

OTHERS = 0.25  # of an expert's examples are other channels, so that a wrong choice costs little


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
    few = len({sample.stack for sample in samples}) < FEWEST_CASES
    if few and list(general.manifest.experts) == list(limits):
        model.chooser = general.chooser
    else:
        teach_chooser(model, samples, channels, recipe)
    return model
