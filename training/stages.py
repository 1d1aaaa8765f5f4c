"""The other models that a run builds on."""

import json
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from segmentation.bundle import Bundle, first_problem
from segmentation.manifest import Runtime
from segmentation.model import Model
from training.errors import TrainingError
from training.recipe import Recipe, Settings, merged
from training.run import has_begun

RECORD = "stages.json"
INHERITED = {"preprocessing", "architecture", "pieces", "study"}


@dataclass(frozen=True)
class Stages:
    """``--start-from`` and ``--extractor``."""

    start: Bundle | None = None
    extractor: Bundle | None = None

    def under(self, settings: Settings) -> Settings:
        """The settings, with those of the model to start from as their defaults."""
        if not self.start:
            return settings
        manifest = self.start.manifest
        inputs = manifest.inputs if len(manifest.inputs) > 1 else ()
        return merged(manifest.runtime.model_dump(include=INHERITED) | {"inputs": inputs}, settings)

    def check(self, recipe: Recipe) -> None:
        manifest = recipe.manifest()
        if self.start:
            start, name = self.start.manifest, self.start.manifest.name
            if start.inputs != manifest.inputs:
                raise TrainingError(f"the recipe and {name} differ in inputs")
            for key in ("channels", "preprocessing", "architecture"):
                if getattr(start.runtime, key) != getattr(manifest.runtime, key):
                    raise TrainingError(f"the recipe and {name} differ in {key}")
            if len(start.segments) != len(manifest.segments):
                raise TrainingError(f"the recipe and {name} differ in their number of segments")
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
