"""The other models that a run builds on."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from segmentation.bundle import Bundle, first_problem
from segmentation.manifest import Manifest, Runtime
from segmentation.model import Model
from training import finetune
from training.data.dataset import Dataset, selected
from training.data.layouts import open_dataset
from training.data.outlines import outlined
from training.errors import TrainingError
from training.recipe import Recipe, Settings
from training.run import has_begun

RECORD = "stages.json"


@dataclass(frozen=True)
class Stages:
    """``--start-from`` and ``--extractor``."""

    start: Bundle | None = None
    extractor: Bundle | None = None

    def __post_init__(self) -> None:
        for bundle in (self.start, self.extractor):
            if bundle and not isinstance(bundle.manifest.runtime, Runtime):
                raise TrainingError(
                    f"{bundle.manifest.name} is an nnU-Net, which only nnU-Net can build on"
                )

    def read(
        self, folders: Sequence[Path], given: Settings, *, each_channel: bool
    ) -> tuple[Dataset, Settings]:
        """The data, and the settings for them, whose defaults are those of any parent."""
        if parent := self.start:
            settings = finetune.inherited(parent, given)
            datasets = self._datasets_for(parent, folders, given, settings)
            settings, alone = finetune.as_its_parent_read(datasets, parent.manifest, settings)
            dataset, settings = selected(datasets, settings, each_channel or alone)
            settings = finetune.fitted_to(dataset, parent, settings)
        else:
            datasets = [open_dataset(folder, settings=given) for folder in folders]
            dataset, settings = selected(datasets, given, each_channel)
        if settings.get("outline"):
            dataset = outlined(dataset, Model.load(self.extractor) if self.extractor else None)
        return dataset, settings

    def check(self, recipe: Recipe) -> None:
        manifest = recipe.manifest()
        if self.start:
            theirs, ours = _shape(self.start.manifest), _shape(manifest)
            if key := next((key for key in ours if ours[key] != theirs[key]), None):
                raise TrainingError(f"the recipe and {self.start.manifest.name} differ in {key}")
            was, now = (m.unet.architecture.fusion for m in (self.start.manifest, manifest))
            if was and now and (was.kind, now.kind) == ("channels", "adabn"):
                raise TrainingError('fusion.kind can\'t go from "channels" back to "adabn"')
        if self.extractor:
            try:
                Runtime(**dict(manifest.runtime) | {"extractor": self.extractor.manifest})
            except ValidationError as error:
                raise TrainingError(f"--extractor: {first_problem(error)}") from error

    def record(self, folder: Path) -> None:
        """Note them in the run's folder, unless it began with others."""
        digests = [part.digest if part else None for part in (self.start, self.extractor)]
        path = folder / RECORD
        if has_begun(folder) and json.loads(path.read_bytes())[:2] != digests:
            raise TrainingError(f"{folder} began with another --start-from or --extractor")
        path.write_text(json.dumps(digests), encoding="utf-8")

    def load(self) -> tuple[Model | None, Model | None]:
        """The model to start from, and the extractor, which is by default that model's."""
        start = Model.load(self.start) if self.start else None
        return start, Model.load(self.extractor) if self.extractor else start and start.extractor

    @staticmethod
    def _datasets_for(
        parent: Bundle, folders: Sequence[Path], given: Settings, settings: Settings
    ) -> list[Dataset]:
        if settings.get("outline"):  # whose labels are made later, whatever the data mark
            return [open_dataset(folder, settings=settings) for folder in folders]
        target = finetune.target_of(parent, given, Model.load(parent))
        datasets = (open_dataset(folder, settings=settings, target=target) for folder in folders)
        return [
            finetune.labelled_for(dataset, target, parent.manifest, given) for dataset in datasets
        ]


def _shape(manifest: Manifest) -> dict[str, object]:
    """What two models must share for one to go on from the other's weights."""
    runtime = manifest.unet
    return {
        "inputs": manifest.inputs if len(manifest.inputs) > 1 else None,
        "channels": runtime.channels,
        "preprocessing": runtime.preprocessing,
        "architecture": runtime.architecture.model_dump(exclude={"fusion": {"kind"}}),
        "their number of segments": len(manifest.segments),
    }
