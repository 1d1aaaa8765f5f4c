"""The Adaptive UNet as a segmenter: images in, masks out, with no gradient and nothing kept."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from segmentation.bundle import WEIGHTS, Bundle, BundleError, write_manifest
from segmentation.experts import ExpertPredictor
from segmentation.identification import assign
from segmentation.manifest import Manifest
from segmentation.organ import Extractor
from segmentation.plans import OrganLimits
from segmentation.predictor import Predictor
from segmentation.preprocessing.photograph import PreprocessedPhotograph
from segmentation.preprocessor import Preprocessor
from segmentation.segmenter import Candidate, Images, Prediction, as_candidates


class Model:
    """The steps that a manifest asks for. Its weights are random until they are loaded."""

    def __init__(self, manifest: Manifest) -> None:
        runtime = manifest.unet
        self.manifest = manifest
        self.predictor = (ExpertPredictor if runtime.experts else Predictor)(manifest)
        self.extractor = Model(runtime.extractor) if runtime.extractor else None
        extractor = self.extractor.as_extractor(runtime.whole) if self.extractor else None
        self.preprocessor = Preprocessor(manifest, extractor, self.predictor.network.prior)

    @classmethod
    def load(cls, bundle: Bundle) -> Self:
        model, path = cls(bundle.manifest), bundle.path / WEIGHTS
        try:
            model.weights().load_state_dict(load_file(path))
        except (OSError, SafetensorError) as error:
            raise BundleError(f"{path} can't be read: {error}") from error
        except RuntimeError as error:
            raise BundleError(f"{path} doesn't fit the manifest's architecture") from error
        return model

    @classmethod
    def of(cls, manifest: Manifest, predictor: Predictor, extractor: "Model | None") -> Self:
        """The model that a manifest describes, with copies of these parts' weights."""
        model = cls(manifest)
        model.predictor.load_state_dict(predictor.state_dict())
        if model.extractor and extractor:
            model.extractor.weights().load_state_dict(extractor.weights().state_dict())
        return model

    def save(self, folder: Path) -> None:
        """Write the model as a bundle."""
        folder.mkdir(parents=True, exist_ok=True)
        weights = {name: value.contiguous() for name, value in self.weights().state_dict().items()}
        (folder / WEIGHTS).write_bytes(save(weights))
        write_manifest(folder, self.manifest)

    def segment(self, images: Images, *, reference: str | None = None) -> Prediction:
        """Segment an image or a study, as ``Segmenter.segment`` describes."""
        prepared = self.preprocessor.prepare(as_candidates(images, self.manifest.inputs), reference)
        image = prepared.image
        logits, evidence, doubts = self.predictor.predict(image.normalised())
        return Prediction(
            masks=image.restore(logits),
            field=image.field_mask() if isinstance(image, PreprocessedPhotograph) else None,
            certainty=evidence.certainty,
            doubts=(*prepared.doubts, *doubts),
            inputs=prepared.inputs,
            left_out=prepared.left_out,
            reference=prepared.reference,
        )

    def identify(self, candidates: Sequence[Candidate]) -> dict[str, int]:
        """Name the series of a study by their headers and their domain codes."""
        steps, manifest = self.preprocessor, self.manifest
        chances = np.stack([steps.probabilities(steps.organ(each.image)) for each in candidates])
        return assign(candidates, chances, manifest.inputs, manifest.unet.study).inputs

    def as_extractor(self, limits: OrganLimits | None = None) -> Extractor:
        """This model as the step that finds an organ for another."""
        return Extractor(self, self.manifest.segments[0].label, limits)

    def weights(self) -> nn.Module:
        """Every module that has weights, under the names that they have in a bundle."""
        parts = nn.ModuleDict(dict(self.predictor.named_children()))
        if self.extractor:
            parts["extractor"] = self.extractor.weights()
        return parts
