"""From a data set to a bundle that the node can serve."""

import json
from collections.abc import Sequence
from itertools import compress
from pathlib import Path

from pydantic import ValidationError

from segmentation.bundle import CARD, MANIFEST, Bundle, first_problem
from segmentation.manifest import Manifest, VolumeSettings
from segmentation.model import Model
from training.calibrate import calibrate, whole_organ
from training.card import model_card
from training.census import take_census
from training.data.dataset import Dataset, held_out
from training.derive import complete
from training.errors import TrainingError
from training.evaluate import evaluate, mean_dice, write_report
from training.experts import specialised
from training.progress import console
from training.recipe import Recipe, Settings
from training.run import claim, fitted, has_begun
from training.samples import prepare

RUN = "run"
SPLIT = "split.json"
ONE_SERIES = (
    "Validation uses all the channels, but the node gives a model one series at a time: "
    "--channels NAME or --each-channel will serve better"
)


def train(
    dataset: Dataset,
    recipe: Recipe,
    out: Path,
    *,
    prior: Path | None = None,
    start: Bundle | None = None,
    extractor: Bundle | None = None,
    experts: bool = False,
    resume: bool = False,
) -> Manifest:
    """Write the bundle to ``out``, and the record of its training to ``out/run``."""
    if (out / MANIFEST).exists() and not has_begun(out / RUN):
        raise TrainingError(f"{out} already holds a bundle: choose another --out")
    _check_parts(recipe, start, extractor)
    if experts and not (start and len({case.channels for case in dataset.cases}) > 1):
        raise TrainingError("--experts needs --start-from, --each-channel and several channels")
    claim(out / RUN, recipe, resume=resume)
    held = held_out(dataset.cases, recipe.training.validation, recipe.seed)
    validation = list(compress(dataset.cases, held))
    training = [case for case, is_held in zip(dataset.cases, held, strict=True) if not is_held]
    split = {"training": [c.name for c in training], "validation": [c.name for c in validation]}
    if has_begun(out / RUN) and read_split(out) != split:
        raise TrainingError(f"the cases differ from those in {out / RUN / SPLIT}: use a new --out")
    (out / RUN / SPLIT).write_text(json.dumps(split, indent=2), encoding="utf-8")
    console.print(f"{len(training)} cases to train on, {len(validation)} to validate on")
    if recipe.dimensions == 3 and len(recipe.channels) > 1:
        console.print(ONE_SERIES)

    blank = Model.untrained(recipe.manifest())
    samples, checks = (prepare(cases, blank, recipe.segments) for cases in (training, validation))
    begun = Model.load(start) if start else None
    if begun and experts:
        model = specialised(begun, recipe, samples, checks, folder=out / RUN)
    else:
        model = fitted(recipe, samples, checks, folder=out / RUN, prior=prior, start=begun)
        _note(model, familiar=calibrate(model, [*checks, *samples], recipe))
    if extractor:
        model.extractor = Model.load(extractor)
        _note(model, extractor=extractor.manifest, whole=whole_organ(model, [*checks, *samples]))

    scores = {}
    if validation:
        results = evaluate(model, validation, recipe.segments)
        write_report(results, out / RUN)
        scores = {f"{label}, validation": round(d, 1) for label, d in mean_dice(results).items()}
    _note(model, training_data=(f"{dataset.name}: {len(training)} cases",), scores=scores)
    model.save(out)
    (out / CARD).write_text(model_card(model.manifest), encoding="utf-8")
    return model.manifest


def read_split(bundle: Path) -> dict[str, list[str]]:
    """The names of the cases that went to "training" and "validation", where that is on record."""
    path = bundle / RUN / SPLIT
    return json.loads(path.read_bytes()) if path.exists() else {}


def plan(dataset: Dataset, settings: Settings) -> Recipe:
    """Check every case, and complete the recipe."""
    census = take_census(dataset)
    if not any(facts.amounts for facts in census):
        raise TrainingError(f"every label in {dataset.name} is empty")
    recipe = complete(settings, dataset, census)
    console.print(_summary(recipe))
    return recipe


def _note(model: Model, **learnt: object) -> None:
    model.manifest = model.manifest.model_copy(update=learnt)


def _check_parts(recipe: Recipe, start: Bundle | None, extractor: Bundle | None) -> None:
    manifest = recipe.manifest()
    if start:
        for key in ("channels", "preprocessing", "architecture"):
            if getattr(start.manifest, key) != getattr(manifest, key):
                raise TrainingError(f"the recipe and {start.path} differ in {key}")
        if len(start.manifest.segments) != len(manifest.segments):
            raise TrainingError(f"the recipe and {start.path} differ in their number of segments")
    if extractor:
        try:
            Manifest.model_validate(dict(manifest) | {"extractor": extractor.manifest})
        except ValidationError as error:
            raise TrainingError(f"--extractor: {first_problem(error)}") from error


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
