"""What a model inherits from the one that it starts from."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import ValidationError
from torch import nn

from segmentation.bundle import Bundle, first_problem
from segmentation.manifest import Manifest, Segment
from segmentation.segmenter import Segmenter
from training.card import short_digest
from training.data.dataset import Dataset, Target
from training.data.numbering import labelled_as
from training.derive import filled
from training.errors import TrainingError
from training.recipe import FOR_BRAINS, Recipe, Settings, merged, read_settings
from training.run import RECIPE, RUN

OF_THE_RUNTIME = {"preprocessing", "architecture", "pieces", "study"}
OF_THE_SCHEDULE = ("batch", "patch", "foreground", "optimiser", "bce_weight")
# A few cases must not replace the statistics that the parent's many cases left in its layers.
GENTLE = {"learning_rate": 3e-4, "settle": 1}
TUNED = "+tuned"
STEPS_A_CASE, FEWEST_STEPS, MOST_STEPS = 40, 200, 2000


def target_of(parent: Bundle, given: Settings, segmenter: Segmenter) -> Target:
    """What to read the data for: the parent's segments, or those of the ``given`` settings."""
    try:
        segments = filled(_segments(parent.manifest, given), (), parent.manifest.dimensions)
        return Target(
            tuple(map(Segment.model_validate, segments)), parent.manifest.inputs, segmenter
        )
    except ValidationError as error:
        raise TrainingError(f"recipe: segments.{first_problem(error)}") from error


def inherited(parent: Bundle, given: Settings) -> Settings:
    """The ``given`` settings, with the parent's as their defaults."""
    manifest, recipe = parent.manifest, _recipe_of(parent)
    runtime = manifest.unet
    limits = {k: v for each in (runtime.familiar, runtime.whole) if each for k, v in each}
    own: Settings = {
        **manifest.model_dump(include=set(Recipe.model_fields) - {"version"}),
        **runtime.model_dump(include=OF_THE_RUNTIME),
        **{key: recipe[key] for key in ("outline", "augmentation") if key in recipe},
        "inputs": manifest.inputs if len(manifest.inputs) > 1 else (),
        "doubt": {key: limits[key] for key in recipe.get("doubt", {}) if key in limits},
        "training": {k: v for k, v in recipe.get("training", {}).items() if k in OF_THE_SCHEDULE},
    }
    return merged(
        merged(own, {"training": GENTLE}), given | {"segments": _segments(manifest, given)}
    )


def as_its_parent_read(
    datasets: Sequence[Dataset], parent: Manifest, settings: Settings
) -> tuple[Settings, bool]:
    """The settings with the channels that the parent took, and whether it took each alone."""
    names = parent.unet.channel_names
    present = {name.lower() for dataset in datasets for name in dataset.channels}
    each_channel = len(names) == 1 and " or " in names[0]
    if "channels" not in settings and names and present.issuperset(map(str.lower, names)):
        settings = settings | {"channels": names}
    return settings, each_channel


def fitted_to(dataset: Dataset, parent: Bundle, settings: Settings) -> Settings:
    """The inherited settings, with those that depend on the cases."""
    steps = min(max(STEPS_A_CASE * len(dataset.cases), FEWEST_STEPS), MOST_STEPS)
    own: Settings = {"training": {"steps": steps}}
    if not dataset.channels and (names := parent.manifest.unet.channel_names):
        own["channels"] = names
        if parent.manifest.dimensions == 3:  # these changes must know each channel's sequence
            settings = merged(settings, {"augmentation": dict.fromkeys(FOR_BRAINS, 0)})
    own["version"] = parent.manifest.version.partition(TUNED)[0][:50] + TUNED
    return merged(own, settings)


def labelled_for(dataset: Dataset, target: Target, parent: Manifest, given: Settings) -> Dataset:
    """The data set with the target's segments, whose values a recipe may have stated."""
    stated = {each.get("label") for each in given.get("segments", ()) if each.get("values")}
    return replace(labelled_as(dataset, target.segments, parent, stated), defers=True)


def descendant(parent: Manifest, own: Manifest, weights: nn.Module) -> Manifest:
    """The parent's whole manifest, but for what a recipe and training decide.

    Unless a recipe gives the version, it ends in a digest, as "2.0+tuned.3fa9c1" does.
    """
    decided = {key: getattr(own, key) for key in own.model_fields_set}
    if own.version.endswith(TUNED):
        decided["version"] = f"{own.version}.{short_digest(own, weights)}"
    if len(parent.inputs) == 1:
        decided["inputs"] = parent.inputs
    return parent.model_copy(update=decided | {"parent": f"{parent.name} {parent.version}"})


def _recipe_of(parent: Bundle) -> Settings:
    paths = (parent.path / RECIPE, parent.path / RUN / RECIPE)
    return read_settings(next(filter(lambda path: path.exists(), paths), None))


def _segments(parent: Manifest, given: Settings) -> list[Settings]:
    own = {segment.label: segment.model_dump() for segment in parent.segments}
    try:
        return [
            own.get(each.get("label", ""), {}) | each
            for each in given.get("segments", own.values())
        ]
    except (AttributeError, TypeError) as error:
        raise TrainingError("recipe: segments must be a list of tables") from error
