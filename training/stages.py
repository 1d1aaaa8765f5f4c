"""The other models that a run builds on."""

import json
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from segmentation.bundle import Bundle, first_problem
from segmentation.manifest import Manifest
from segmentation.model import Model
from training.data.dataset import Dataset
from training.errors import TrainingError
from training.recipe import Recipe, Settings, merged
from training.run import has_begun

RECORD = "stages.json"
INHERITED = {"preprocessing", "architecture", "pieces"}


@dataclass(frozen=True)
class Stages:
    """``--start-from``, ``--extractor`` and ``--experts``."""

    start: Bundle | None = None
    extractor: Bundle | None = None
    experts: bool = False

    def under(self, settings: Settings) -> Settings:
        """The settings, with those of the model to start from as their defaults."""
        own = self.start.manifest.model_dump(include=INHERITED) if self.start else {}
        return merged(own, settings)

    def check(self, recipe: Recipe, dataset: Dataset) -> None:
        manifest = recipe.manifest()
        if self.experts and not (self.start and len({c.channels for c in dataset.cases}) > 1):
            raise TrainingError("--experts needs --start-from, --each-channel and several channels")
        if self.start:
            start, name = self.start.manifest, self.start.manifest.name
            for key in ("channels", "preprocessing", "architecture"):
                if getattr(start, key) != getattr(manifest, key):
                    raise TrainingError(f"the recipe and {name} differ in {key}")
            if len(start.segments) != len(manifest.segments):
                raise TrainingError(f"the recipe and {name} differ in their number of segments")
        if self.extractor:
            try:
                Manifest.model_validate(dict(manifest) | {"extractor": self.extractor.manifest})
            except ValidationError as error:
                raise TrainingError(f"--extractor: {first_problem(error)}") from error

    def record(self, folder: Path) -> None:
        """Note them in the run's folder, unless it began with others."""
        start, first = (part.digest if part else None for part in (self.start, self.extractor))
        text, path = json.dumps([start, first, self.experts]), folder / RECORD
        if has_begun(folder) and path.read_text(encoding="utf-8") != text:
            raise TrainingError(
                f"{folder} began with another --start-from, --extractor or --experts"
            )
        path.write_text(text, encoding="utf-8")

    def load(self) -> tuple[Model | None, Model | None]:
        """The model to start from, and the extractor, which is by default that model's."""
        start = Model.load(self.start) if self.start else None
        return start, Model.load(self.extractor) if self.extractor else start and start.extractor
