"""The steps before the network: extract the organ, identify and align the series, resample."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch

from segmentation.alignment import align_study
from segmentation.identification import assign
from segmentation.manifest import Manifest
from segmentation.network.prior import ContrastGenerator, DomainPriorGenerator
from segmentation.organ import Extractor, Organ
from segmentation.plans import PhotographSettings, VolumeSettings
from segmentation.preprocessing.photograph import PreprocessedPhotograph
from segmentation.preprocessing.scan import PreprocessedVolume
from segmentation.segmenter import Candidate, Doubt, Image
from segmentation.study import joined
from segmentation.volume import Volume

PreprocessedImage = PreprocessedPhotograph | PreprocessedVolume


@dataclass(frozen=True)
class Preparation:
    """An image that is ready for the network, and what became of the candidates for it.

    ``inputs``, ``doubts`` and ``left_out`` mean what they do in a ``Prediction``.
    """

    image: PreprocessedImage
    inputs: dict[str, int]
    doubts: tuple[Doubt, ...] = ()
    left_out: dict[int, str] = field(default_factory=dict)

    @property
    def reference(self) -> int:
        return next(iter(self.inputs.values()))


@dataclass(frozen=True)
class Preprocessor:
    """A manifest's preprocessing. ``generator`` is needed to identify the series of a study."""

    manifest: Manifest
    extractor: Extractor | None = None
    generator: DomainPriorGenerator | None = None

    def prepare(self, candidates: Sequence[Candidate], reference: str | None = None) -> Preparation:
        """The result will lie on the input ``reference``, or else on the first that is filled."""
        names = self.manifest.inputs
        if len(names) == 1:
            if len(candidates) > 1:
                raise ValueError(f"the model takes one image, not {len(candidates)}")
            return self.single(candidates[0].image)
        organs = [self.organ(each.image) for each in candidates]
        assignment = assign(
            candidates,
            np.stack([self.probabilities(organ) for organ in organs]),
            names,
            self.manifest.unet.study,
        )
        order = sorted(assignment.inputs, key=lambda name: name != reference)
        study = self.study({name: assignment.inputs[name] for name in order}, organs)
        doubts, left_out = study.doubts + assignment.doubts, assignment.left_out | study.left_out
        return replace(study, doubts=doubts, left_out=left_out)

    def single(self, image: Image) -> Preparation:
        """The one input of a model that has no others."""
        runtime, inputs = self.manifest.unet, {self.manifest.inputs[0]: 0}
        settings, channels = runtime.preprocessing, runtime.channels
        if isinstance(settings, PhotographSettings):
            if isinstance(image, Volume):
                raise ValueError("the model takes a 2D image, not a volume")
            photograph = PreprocessedPhotograph.around(image, settings, channels=channels)
            return Preparation(photograph, inputs)
        if not self.extractor:
            volume = PreprocessedVolume.around(_volume(image), settings, channels=channels)
            return Preparation(volume, inputs)
        organ = self.extractor.find(_volume(image), settings)
        volume = PreprocessedVolume.around(organ.cut_out(), settings, channels=channels)
        return Preparation(volume.standing_for(organ.scan), inputs, organ.doubts)

    def study(
        self, inputs: Mapping[str, int], organs: Sequence[Organ], *, aligned: bool = False
    ) -> Preparation:
        """Align the numbered series to the first, unless they are known to be ``aligned``."""
        series = {name: organs[at] for name, at in inputs.items()}
        first = next(iter(series))
        if aligned:
            matrices = dict.fromkeys(series, np.eye(4))
        else:
            matrices = align_study(series, self.manifest.unet.study.least_agreement)
        used = {name: organ for name, organ in series.items() if name in matrices}
        unaligned = [name for name in series if name not in used]
        doubts = (
            *(
                replace(doubt, message=f"{name}: {doubt.message}") if len(series) > 1 else doubt
                for name, organ in series.items()
                for doubt in organ.doubts
            ),
            *(
                Doubt(
                    "unaligned", f"the {name} can't be aligned with the {first}, and was left out"
                )
                for name in unaligned
            ),
            *self._short_of_the_others(used),
        )
        left_out = {inputs[name]: f"it can't be aligned with the {first}" for name in unaligned}
        image = joined(used, matrices, self._settings)
        return Preparation(image, {name: inputs[name] for name in used}, doubts, left_out)

    def organ(self, image: Image) -> Organ:
        """Find the organ in one series of a study. With no extractor, it is the whole series."""
        volume = _volume(image)
        if len(volume.voxels) > 1:
            raise ValueError(f"each input has one channel, not {len(volume.voxels)}")
        if self.extractor:
            return self.extractor.find(volume, self._settings).widened()
        return Organ.whole(volume, self._settings)

    @torch.inference_mode()
    def probabilities(self, organ: Organ) -> np.ndarray:
        """Return the probability that the series is each input, by its domain code."""
        assert isinstance(self.generator, ContrastGenerator)
        alone = joined({"": organ}, {}, self._settings.model_copy(update={"symmetric": False}))
        logits = self.generator.classifier(self.generator.describe(alone.normalised()))
        return logits[0].softmax(dim=0)[:-1].cpu().numpy()

    def _short_of_the_others(self, series: Mapping[str, Organ]) -> list[Doubt]:
        largest = max(series, key=lambda name: series[name].extent.ml)
        least_ml = self.manifest.unet.study.least_coverage * series[largest].extent.ml
        return [
            Doubt("partial-organ", f"the {name} covers much less than the {largest}")
            for name, organ in series.items()
            if organ.extent.ml < least_ml and not organ.doubts
        ]

    @property
    def _settings(self) -> VolumeSettings:
        assert isinstance(self.manifest.unet.preprocessing, VolumeSettings)
        return self.manifest.unet.preprocessing


def _volume(image: Image) -> Volume:
    if not isinstance(image, Volume):
        raise ValueError("the model takes a volume, not a 2D image")
    return image
