"""From an nnU-Net's folder to a bundle that the node can serve."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nnunetv2.utilities.plans_handling.plans_handler import PlansManager
from pydantic import ValidationError

from segmentation.bundle import CARD, MANIFEST, first_problem
from segmentation.manifest import Manifest
from segmentation.nnunet.model import BAD_PLANS, NnUNet
from segmentation.nnunet.network import trainer_source
from training.calibrate import FEWEST_CASES
from training.card import model_card, short_digest
from training.errors import TrainingError
from training.nnunet.calibrate import calibrate
from training.nnunet.contract import contract, title
from training.nnunet.folder import TrainedFolder, read_checkpoint
from training.nnunet.orientation import find_orientation, takes_pictures
from training.recipe import SEQUENCES

OF_THE_DATASET = ("channel_names", "modality", "labels", "regions_class_order")


@dataclass(frozen=True)
class Options:
    """What ``import-nnunet`` may be told; docs/nnunet.md explains each."""

    familiar: Path | None = None
    orientation: str | None = None
    channels: Sequence[str] = ()
    modalities: Sequence[str] = ()
    name: str | None = None
    mirroring: bool = True


def import_nnunet(folder: TrainedFolder, out: Path, options: Options) -> tuple[Manifest, list[str]]:
    """Write the bundle, and return its manifest with the sentences that its user should read."""
    if (out / MANIFEST).exists():
        raise TrainingError(f"{out} already holds a bundle: choose another --out")
    try:
        model, notes = _model(folder, options)
    except ValidationError as error:
        raise TrainingError(f"{folder.path} can't be imported: {first_problem(error)}") from error
    except BAD_PLANS as error:
        raise TrainingError(f"{folder.path} can't be imported: {error!r}") from error
    cases = calibrate(model, options.familiar) if options.familiar else 0
    notes += [*_caveats(model, folder), _of_holds(cases)]
    version = f"nnunet.{short_digest(model.manifest, model.folds)}"
    model.manifest = model.manifest.model_copy(update={"version": version})
    model.save(out)
    card = model_card(model.manifest, {"Import": "\n".join(f"- {note}" for note in notes)})
    (out / CARD).write_text(card, encoding="utf-8")
    return model.manifest, notes


def _model(folder: TrainedFolder, options: Options) -> tuple[NnUNet, list[str]]:
    """The model with its weights, and what is known of its orientation."""
    first = read_checkpoint(next(iter(folder.checkpoints.values())))
    orientation, notes = None, []
    if not takes_pictures(folder):
        orientation, note = find_orientation(folder, first, options.orientation, options.familiar)
        notes.append(note)
    model = NnUNet(_manifest(folder, first, orientation, options))
    for number, (fold, path) in enumerate(
        zip(model.folds, folder.checkpoints.values(), strict=True)
    ):
        weights = (read_checkpoint(path) if number else first)["network_weights"]
        try:
            fold.load_state_dict(weights)
        except RuntimeError as error:
            raise TrainingError(f"{path} doesn't fit the network in plans.json") from error
    return model, notes


def _manifest(
    folder: TrainedFolder, checkpoint: dict[str, Any], orientation: str | None, options: Options
) -> Manifest:
    name, dimensions = checkpoint["init_args"]["configuration"], 3 if orientation else 2
    configuration = PlansManager(folder.plans).get_configuration(name)
    if configuration.previous_stage_name:
        raise TrainingError(f"{name} is the second stage of a cascade, which the node can't run")
    channels = len(configuration.normalization_schemes)
    taken = contract(folder.dataset, dimensions, channels, options.channels)
    if options.modalities:
        taken["accepts"] = {"modalities": [each.upper() for each in options.modalities]}
    mirror_axes = checkpoint.get("inference_allowed_mirroring_axes") if options.mirroring else ()
    source = folder.plans["dataset_name"]
    runtime = {
        "kind": "nnunet",
        "configuration": name,
        "trainer": checkpoint["trainer_name"],
        "folds": list(folder.checkpoints),
        "mirror_axes": mirror_axes or (),
        "orientation": orientation,
        "plans": folder.plans,
        # The rest may list the training files, whose names can tell of patients.
        "dataset": {k: folder.dataset[k] for k in OF_THE_DATASET if k in folder.dataset},
    }
    return Manifest.model_validate(
        {
            "name": options.name or title(source),
            "version": "nnunet",
            "description": f"An nnU-Net ({name}) that was trained on {source}.",
            "dimensions": dimensions,
            "runtime": runtime,
            "training_data": [f"{source}: {folder.dataset.get('numTraining', 'some')} cases"],
        }
        | taken
    )


def _caveats(model: NnUNet, folder: TrainedFolder) -> list[str]:
    manifest, trainer, notes = model.manifest, model.runtime.trainer, []
    if manifest.needs_every_input and (odd := [n for n in manifest.inputs if n not in SEQUENCES]):
        notes.append(
            f"The node can name only {', '.join(SEQUENCES)} among a study's series, so it will "
            f"segment no study for want of the {' and the '.join(odd)}. If these are other names "
            "for such series, import it again with --channels."
        )
    if not manifest.accepts.modalities:
        notes.append("Its channels name no modality, so it accepts any; --modality narrows that.")
    if not trainer_source(trainer):
        notes.append(
            f"Its trainer, {trainer}, is not nnU-Net's own. The network is built from the plans, "
            "so compare a result with nnUNetv2_predict's."
        )
    if any(folder.path.glob("**/postprocessing.pkl")):
        notes.append("Its postprocessing.pkl is not applied, as nnUNetv2_predict applies none.")
    return notes


def _of_holds(cases: int) -> str:
    if not cases:
        return (
            "No familiar images were given, so it has no holds of its own: it doubts no result. "
            "Give some with --familiar, or set `review = true` on its route."
        )
    note = f"Its holds are calibrated on {cases} familiar cases."
    if cases < FEWEST_CASES:
        note += (
            f" It doubts dark images and unsure results; {FEWEST_CASES} would add unfamiliar ones."
        )
    return note
