"""One forward pass: a normalised image in, its postprocessed logits and their evidence out."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from segmentation.doubt import Evidence, FeatureGaussian, certainty, doubts_of, pooled
from segmentation.manifest import Manifest
from segmentation.network.unet import AdaptiveUNet
from segmentation.postprocessing import clean, contested
from segmentation.preprocessing.normalised import NormalisedImage
from segmentation.segmenter import Doubt


class ForwardPass(NamedTuple):
    """What the network found.

    ``logits`` are float32 (segments, *space), and above 0 within each segment.
    """

    logits: np.ndarray
    evidence: Evidence
    doubts: list[Doubt]


class Predictor(nn.Module):
    """A manifest's network, with the model of its familiar features. The weights start random."""

    def __init__(self, manifest: Manifest) -> None:
        super().__init__()
        self.manifest, runtime = manifest, manifest.unet
        self.network = AdaptiveUNet(
            runtime.architecture,
            dimensions=manifest.dimensions,
            channels=runtime.channels,
            segments=len(manifest.segments),
            mirrored=runtime.preprocessing.kind == "volume" and runtime.preprocessing.symmetric,
            inputs=manifest.inputs,
        )
        self.network.to(best_device()).eval()
        # A bundle stores each of these two under the name that it has here.
        self.resemblance = FeatureGaussian(runtime.architecture.widths[-1])

    @torch.inference_mode()
    def predict(self, image: NormalisedImage, codes: Tensor | None = None) -> ForwardPass:
        """Segment the image under its own domain codes, unless others are given."""
        output, deepest = self.network.trace(self.network.read(image, codes))
        logits = output[0][tuple(map(slice, (None, *image.inside.shape)))].cpu().numpy()
        faint = clean(logits, self.manifest)
        features = pooled(deepest, image.inside)
        evidence = Evidence(features, certainty(logits, image.inside), image.light, faint)
        limits = self.manifest.unet.familiar
        doubts = doubts_of(evidence, float(self.resemblance(features)), limits) if limits else []
        return ForwardPass(
            contested(logits) if self.manifest.exclusive else logits, evidence, doubts
        )


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")
