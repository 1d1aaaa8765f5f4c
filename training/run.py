"""One run of training and its folder: the recipe, checkpoint and loss plot."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

import torch

from segmentation.model import Model
from training.errors import TrainingError
from training.fit import Trainer
from training.pictures import plot_history
from training.pretrain import load_prior, pretrain
from training.progress import console
from training.recipe import Recipe
from training.samples import Sample

CHECKPOINT = "checkpoint.pt"
RECIPE = "recipe.toml"


def has_begun(folder: Path) -> bool:
    """Whether it holds a checkpoint: its own, or an expert's."""
    return any(folder.rglob(CHECKPOINT))


def claim(folder: Path, recipe: Recipe, *, resume: bool) -> None:
    """Make the folder this recipe's, unless it holds a run that would be spoilt."""
    if has_begun(folder):
        if not resume:
            raise TrainingError(f"{folder} holds a run: add --resume, or choose another --out")
        stored = (folder / RECIPE).read_text(encoding="utf-8").splitlines()
        for was, now in zip_longest(stored, recipe.to_toml().splitlines(), fillvalue=""):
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
    start: Model | None = None,
) -> Model:
    """Train in a claimed folder, from its checkpoint if there is one.

    Without ``prior``, or a model to ``start`` from, a generator is pre-trained on the samples,
    less their labels.
    """
    torch.manual_seed(recipe.seed)
    model = Model.untrained(recipe.manifest())
    trainer, generator = Trainer(model, recipe, folder / CHECKPOINT), model.network.prior
    if trainer.checkpoint.exists():
        trainer.resume()
        console.print(f"Resuming at step {len(trainer.history.losses)}")
    elif start:
        model.network.load_state_dict(start.network.state_dict())
    elif generator and prior:
        load_prior(generator, prior)
    elif generator:
        frames = [sample.frame for sample in samples]
        generator.load_state_dict(pretrain(frames, len(frames), recipe).state_dict())
    plot_history(trainer.fit(samples, validation), folder / "loss.png")
    return model
