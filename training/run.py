"""One run of training and its folder: the recipe, checkpoint and loss plot."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

import torch
from torch import nn

from segmentation.predictor import Predictor
from training.errors import TrainingError
from training.fit import Trainer
from training.pictures import plot_history
from training.pretrain import load_prior, pretrain
from training.progress import console
from training.recipe import AFTER_TRAINING, Recipe, read_settings
from training.samples import Sample

RUN = "run"
CHECKPOINT = "checkpoint.pt"
RECIPE = "recipe.toml"


def has_begun(folder: Path) -> bool:
    return (folder / CHECKPOINT).exists()


def claim(folder: Path, recipe: Recipe, *, resume: bool) -> None:
    """Make the folder this recipe's, unless it holds a run that would be spoilt."""
    if has_begun(folder):
        if not resume:
            raise TrainingError(f"{folder} holds a run: add --resume, or choose another --out")
        stored = Recipe.model_validate(read_settings(folder / RECIPE))
        stored = stored.model_copy(update={key: getattr(recipe, key) for key in AFTER_TRAINING})
        lines = (each.to_toml().splitlines() for each in (stored, recipe))
        for was, now in zip_longest(*lines, fillvalue=""):
            if was != now:
                raise TrainingError(
                    f"the settings or data differ from those in {folder / RECIPE}: {now}, not {was}"
                )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / RECIPE).write_text(recipe.to_toml(), encoding="utf-8")


def fitted(
    recipe: Recipe,
    samples: Sequence[Sample],
    validation: Sequence[Sample] = (),
    *,
    folder: Path,
    prior: Path | None = None,
    start: Predictor | None = None,
) -> Predictor:
    """Train in a claimed folder, from its checkpoint if there is one.

    Without ``prior``, or a model to ``start`` from, a generator is pre-trained on the samples,
    less their labels.
    """
    torch.manual_seed(recipe.seed)
    predictor = Predictor(recipe.manifest())
    trainer, generator = Trainer(predictor, recipe, folder / CHECKPOINT), predictor.network.prior
    if trainer.checkpoint.exists():
        trainer.resume()
        console.print(f"Resuming at step {len(trainer.history.losses)}")
    elif start:
        carry_over(start.network, predictor.network)
    elif generator and prior:
        load_prior(generator, prior)
    elif generator:
        generator.load_state_dict(pretrain(samples, len(samples), recipe).state_dict())
    plot_history(trainer.fit(samples, validation), folder / "loss.png")
    return predictor


def carry_over(source: nn.Module, target: nn.Module) -> None:
    """Copy the weights that fit, which are all of them unless the kind of fusion differs.

    A first layer that the inputs shared becomes each input's own.
    """
    own = target.state_dict()
    for name, weight in source.state_dict().items():
        if all(
            size in (1, wanted) for size, wanted in zip(weight.shape, own[name].shape, strict=True)
        ):
            own[name].copy_(weight)
