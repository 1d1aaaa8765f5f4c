"""Runs a bundle of format 1 that has a network for each sequence, and a chooser among them."""

import numpy as np
import torch
from torch import Tensor, nn

from segmentation.doubt import pooled
from segmentation.manifest import Manifest
from segmentation.network.dimensions import to_blocks
from segmentation.network.unet import TILE
from segmentation.predictor import ForwardPass, Predictor
from segmentation.preprocessing.normalised import NormalisedImage
from segmentation.segmenter import Doubt

PERCENTILES = (0.5, 2, 5, 10, 20, 35, 65, 80, 90, 95, 98, 99.5)
INVERTED = Doubt(
    "wrong-sequence", "the image looks inverted, or is of a kind that the model was not trained on"
)


class ExpertPredictor(Predictor):
    """The chooser gives a score for each expert's images, and then one for their negatives."""

    def __init__(self, manifest: Manifest) -> None:
        super().__init__(manifest)
        limits, widths = manifest.unet.experts.values(), manifest.unet.architecture.widths
        self.experts = nn.ModuleList(Predictor(manifest.with_runtime(familiar=x)) for x in limits)
        features = self.network.code_size + 4 * widths[0] + sum(widths) + len(PERCENTILES)
        self.chooser = nn.Linear(features, 2 * len(limits))

    @torch.inference_mode()
    def predict(self, image: NormalisedImage, codes: Tensor | None = None) -> ForwardPass:
        codes = self.network.codes(image) if codes is None else codes
        positives, negatives = self.chooser(self._features(image, codes)).chunk(2)
        expert = self.experts[int(positives.argmax())]
        assert isinstance(expert, Predictor)
        result = expert.predict(image, codes)
        inverted = negatives.max() > positives.max() and not result.doubts
        return result._replace(doubts=[INVERTED]) if inverted else result

    def _features(self, image: NormalisedImage, code: Tensor) -> Tensor:
        """The domain code, the statistics of the encoder's features, and the image's levels."""
        network, stem = self.network, self.network.architecture.stem
        given = network.read(image, code)
        levels = network.encode(to_blocks(given.pixels, stem), code, given.tiles)
        tiles, parts = to_blocks(image.statistics_tiles(TILE * stem).to(code), stem), [code[0]]
        for layer in network.encoder[0].children():
            tiles, (variance, mean) = layer.measure(tiles, code)  # type: ignore[operator]
            parts += [(variance[0] + 1e-6).log(), mean[0]]
        inside = image.pixels[0][image.inside] if image.inside.any() else image.pixels[0].ravel()
        percentiles = torch.tensor(np.percentile(inside[::5], PERCENTILES), dtype=torch.float32)
        means = [pooled(level, image.inside) for level in levels]
        return torch.cat([torch.cat(parts).cpu(), *means, percentiles])
