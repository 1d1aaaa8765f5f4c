"""The training loop, with its schedule, validation and checkpoints."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import torch

from segmentation.predictor import Predictor
from training.batches import Batch, Batches
from training.errors import TrainingError
from training.loss import segmentation_loss
from training.metrics import dice
from training.optimiser import learning_rate, optimisers
from training.progress import bar, console
from training.recipe import Recipe
from training.samples import Sample

CHECKPOINT_FORMAT = 1
CHECKPOINT_SECONDS = 60
MIXED_PRECISION = {"cuda"}
REPORTS = 10
MOST_VALIDATED = 8


@dataclass
class History:
    """The loss at each step, the validation Dice by step, and the time spent."""

    losses: list[float] = field(default_factory=list)
    scores: dict[int, float] = field(default_factory=dict)
    seconds: float = 0


class Trainer:
    """Fits a predictor's network. Stopped and resumed, it takes the very same steps."""

    def __init__(self, predictor: Predictor, recipe: Recipe, checkpoint: Path) -> None:
        self.predictor, self.recipe, self.checkpoint = predictor, recipe, checkpoint
        self.optimisers = optimisers(predictor.network, recipe.training)
        self.mixed = predictor.network.device.type in MIXED_PRECISION
        self.scaler = torch.amp.GradScaler(predictor.network.device.type, enabled=self.mixed)
        self.history = History()

    @property
    def done(self) -> float:
        """The share of the steps or of the time budget that is used, whichever is more."""
        schedule = self.recipe.training
        of_time = self.history.seconds / (60 * schedule.minutes) if schedule.minutes else 0
        return min(1, max(len(self.history.losses) / schedule.steps, of_time))

    def fit(self, samples: Sequence[Sample], validation: Sequence[Sample]) -> History:
        batches = Batches(samples, self.predictor.network, self.recipe).starting(
            len(self.history.losses)
        )
        saved = time.monotonic()
        with bar() as progress:
            task = progress.add_task("Training", total=1)
            while (before := self.done) < 1:
                start = time.monotonic()
                self.history.losses.append(self.step(next(batches)))
                self.history.seconds += time.monotonic() - start
                progress.update(task, completed=self.done)
                if int(REPORTS * self.done) > int(REPORTS * before):
                    self._report(validation)
                if self.done == 1 or time.monotonic() - saved > CHECKPOINT_SECONDS:
                    self.save()
                    saved = time.monotonic()
        self.predictor.network.eval()
        return self.history

    def step(self, batch: Batch) -> float:
        """Update the weights on one batch, and return the loss."""
        schedule, network = self.recipe.training, self.predictor.network
        network.train(self.done < 1 - schedule.settle).zero_grad()
        with torch.autocast(self.predictor.network.device.type, enabled=self.mixed):
            logits = network(batch.inputs)
        loss = segmentation_loss(logits, batch.targets, batch.known, bce_weight=schedule.bce_weight)
        if not loss.isfinite():
            raise TrainingError("the loss is no longer a number: lower training.learning_rate")
        self.scaler.scale(loss).backward()
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = learning_rate(schedule, self.done)
            self.scaler.step(optimiser)
        self.scaler.update()
        return loss.item()

    def save(self) -> None:
        state = {
            "format": CHECKPOINT_FORMAT,
            "network": self.predictor.network.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
            "history": asdict(self.history),
        }
        partial = self.checkpoint.with_suffix(".partial")
        torch.save(state, partial)
        partial.replace(self.checkpoint)

    def resume(self) -> None:
        state = torch.load(self.checkpoint, self.predictor.network.device, weights_only=True)
        if state["format"] != CHECKPOINT_FORMAT:
            raise TrainingError(f"{self.checkpoint} was written by another version")
        self.predictor.network.load_state_dict(state["network"])
        for optimiser, saved in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        self.history = History(**state["history"])

    def _report(self, validation: Sequence[Sample]) -> None:
        losses = self.history.losses
        line = f"{self.done:4.0%}  step {len(losses)}  loss {np.mean(losses[-100:]):.3f}"
        if validation:
            self.predictor.network.eval()
            some = validation[:: -(-len(validation) // MOST_VALIDATED)]
            score = float(np.mean([quick_dice(self.predictor, sample) for sample in some]))
            self.history.scores[len(losses)] = score
            line += f"  validation Dice {score:.1f}"
        console.print(line)


def quick_dice(predictor: Predictor, sample: Sample) -> float:
    """Mean Dice over the segments at the model's own scale, which is quick to take."""
    masks = predictor.predict(sample.image.normalised()).logits > 0
    scored = sample.case.scored(predictor.manifest.segments)
    return float(np.mean(list(map(dice, masks[scored], sample.targets[scored] > 127))))
