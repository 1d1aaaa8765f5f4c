"""From a data set to a bundle that the node can serve."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from segmentation.bundle import CARD, MANIFEST
from segmentation.manifest import Manifest
from segmentation.model import Model
from segmentation.plans import VolumeSettings
from segmentation.preprocessor import Preprocessor
from training.calibrate import calibrated
from training.card import model_card
from training.compare import comparison
from training.data.cases import Case
from training.data.dataset import Dataset, held_out
from training.derive import complete
from training.errors import TrainingError
from training.evaluate import evaluate, mean_dice, write_report
from training.finetune import descendant
from training.fingerprint import take_fingerprint
from training.progress import console
from training.recipe import Recipe, Settings
from training.run import RECIPE, RUN, claim, fitted, has_begun
from training.samples import prepare
from training.stages import Stages

COMPARISON = "Compared with its parent"
SPLIT = "split.json"
ONE_SERIES = (
    "Validation uses all the channels, but the node gives a model one series at a time: "
    "--channels NAME or --each-channel will serve better"
)


class Trained(NamedTuple):
    """A new model, and in Markdown how it compares with its parent, if it has one."""

    manifest: Manifest
    comparison: str | None


def train(
    dataset: Dataset,
    recipe: Recipe,
    out: Path,
    stages: Stages,
    *,
    prior: Path | None = None,
    resume: bool = False,
) -> Trained:
    """Write the bundle to ``out``, and the record of its training to ``out/run``."""
    run = out / RUN
    if (out / MANIFEST).exists() and not has_begun(run):
        raise TrainingError(f"{out} already holds a bundle: choose another --out")
    claim(run, recipe, resume=resume)
    stages.record(run)
    seen = read_split(stages.start.path).get("training", []) if stages.start else []
    training, validation = _split(dataset, recipe, out, seen)

    parent, extractor = stages.load()
    extractor = None if recipe.outline else extractor  # there it only labelled the cases
    preprocessor = Preprocessor(recipe.manifest(), extractor.as_extractor() if extractor else None)
    samples, checks = (
        prepare(cases, preprocessor, recipe.segments) for cases in (training, validation)
    )
    if parent and parent.manifest.unet.experts:
        console.print("The model's experts are left behind; its general network goes on")
    start = parent.predictor if parent else None
    predictor = fitted(recipe, samples, checks, folder=run, prior=prior, start=start)
    model = calibrated(predictor, extractor, [*checks, *samples], recipe, parent)

    results = evaluate(model, validation, recipe.segments) if validation else []
    learnt = {
        "training_data": (
            *(parent.manifest.training_data if parent else ()),
            f"{dataset.name}: {len(training)} cases",
        ),
        "scores": {f"{label}, validation": round(d, 1) for label, d in mean_dice(results).items()},
    }
    manifest, sections = model.manifest.model_copy(update=learnt), {}
    if results:
        write_report(results, run)
    if parent:
        manifest = descendant(parent.manifest, manifest, model.weights())
        parents = evaluate(parent, validation, recipe.segments) if validation else []
        familiar = sum(case.name in seen for case in validation)
        sections[COMPARISON] = comparison(validation, parents, results, seen=familiar)
    Model.of(manifest, model.predictor, extractor).save(out)
    (out / RECIPE).write_text(recipe.to_toml(), encoding="utf-8")
    (out / CARD).write_text(model_card(manifest, sections), encoding="utf-8")
    return Trained(manifest, sections.get(COMPARISON))


def read_split(bundle: Path) -> dict[str, list[str]]:
    """The names of the cases that went to "training" and "validation", where that is on record."""
    path = bundle / RUN / SPLIT
    return json.loads(path.read_bytes()) if path.exists() else {}


def plan(dataset: Dataset, settings: Settings) -> Recipe:
    """Check every case, and complete the recipe."""
    fingerprint = take_fingerprint(dataset, stacked=not settings.get("inputs"))
    if not any(case.amounts for case in fingerprint):
        raise TrainingError(f"every label in {dataset.name} is empty")
    recipe = complete(settings, dataset, fingerprint)
    console.print(_summary(recipe))
    return recipe


def _split(
    dataset: Dataset, recipe: Recipe, out: Path, seen: Sequence[str]
) -> tuple[list[Case], list[Case]]:
    """The cases to train and to validate on, which a resumed run must share."""
    schedule = recipe.training
    held = held_out(dataset.cases, schedule.validation, recipe.seed, schedule.fold, seen=seen)
    sides = list(zip(dataset.cases, held, strict=True))
    training = [case for case, is_held in sides if not is_held]
    validation = [case for case, is_held in sides if is_held and not case.is_approved]
    split = {"training": [c.name for c in training], "validation": [c.name for c in validation]}
    if has_begun(out / RUN) and read_split(out) != split:
        raise TrainingError(f"the cases differ from those in {out / RUN / SPLIT}: use a new --out")
    (out / RUN / SPLIT).write_text(json.dumps(split, indent=2), encoding="utf-8")
    console.print(f"{len(training)} cases to train on, {len(validation)} to validate on")
    if recipe.dimensions == 3 and len(recipe.channels) > 1 and not recipe.inputs:
        console.print(ONE_SERIES)
    return training, validation


def _summary(recipe: Recipe) -> str:
    settings, labels = recipe.preprocessing, ", ".join(s.label for s in recipe.segments)
    if isinstance(settings, VolumeSettings):
        scale = f"spacing {_product(settings.spacing)} mm"
    else:
        scale = f"size {settings.size}"
    return (
        f"{recipe.dimensions}D, {scale}, patch {_product(recipe.training.patch)}; "
        f"channels: {', '.join(recipe.channels)}; segments: {labels}"
    )


def _product(sides: Sequence[float]) -> str:
    return "×".join(f"{side:g}" for side in sides)
