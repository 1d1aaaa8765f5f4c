"""Episodic inference: one image in, its masks out, with no gradient and nothing kept."""

from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from segmentation.bundle import WEIGHTS, Bundle, BundleError, write_manifest
from segmentation.choice import Chooser, domain
from segmentation.doubt import Resemblance, Signs, certainty, doubt, pooled
from segmentation.logits import clean, contested
from segmentation.manifest import Manifest, PhotographSettings
from segmentation.network import AdaptiveUNet
from segmentation.organ import Organ
from segmentation.photograph import PhotographFrame
from segmentation.scan import ScanFrame, gridded
from segmentation.view import View
from segmentation.volume import Volume

Image = np.ndarray | Volume
Frame = PhotographFrame | ScanFrame


@dataclass(frozen=True)
class Prediction:
    """A model's answer, on the input's own pixels.

    Attributes:
        masks: bool (segments, rows, columns) or (segments, frames, rows, columns).
        field: bool (rows, columns), a photograph's field of view; None for a volume.
        doubt: Why the input is unfamiliar, in plain words; None if it isn't.
        certainty: The Dice that the masks would get if their probabilities were true, 0 to 1.
    """

    masks: np.ndarray
    field: np.ndarray | None
    doubt: str | None
    certainty: float


class Model:
    """A network with the preprocessing that its manifest asks for."""

    def __init__(self, manifest: Manifest, network: AdaptiveUNet) -> None:
        self.manifest, self.network = manifest, network
        self.resemblance = Resemblance(manifest.architecture.widths[-1])
        self.extractor = Model.untrained(manifest.extractor) if manifest.extractor else None
        alone: dict[str, object] = {"extractor": None, "experts": {}}
        self.experts = [
            Model.untrained(manifest.model_copy(update=alone | {"familiar": familiar}))
            for familiar in manifest.experts.values()
        ]
        self.chooser = Chooser(network, len(self.experts)) if self.experts else None

    @classmethod
    def untrained(cls, manifest: Manifest) -> "Model":
        network = AdaptiveUNet(
            manifest.architecture,
            dimensions=manifest.dimensions,
            channels=manifest.channels,
            segments=len(manifest.segments),
            mirrored=manifest.preprocessing.kind == "volume" and manifest.preprocessing.symmetric,
        )
        return cls(manifest, network.to(best_device()).eval())

    @classmethod
    def load(cls, bundle: Bundle) -> "Model":
        model, path = cls.untrained(bundle.manifest), bundle.path / WEIGHTS
        try:
            model._stored().load_state_dict(load_file(path))
        except (OSError, SafetensorError) as error:
            raise BundleError(f"{path} can't be read: {error}") from error
        except RuntimeError as error:
            raise BundleError(f"{path} doesn't fit the manifest's architecture") from error
        return model

    def save(self, folder: Path) -> None:
        """Write the model as a bundle."""
        folder.mkdir(parents=True, exist_ok=True)
        weights = {name: value.contiguous() for name, value in self._stored().state_dict().items()}
        (folder / WEIGHTS).write_bytes(save(weights))
        write_manifest(folder, self.manifest)

    @property
    def device(self) -> torch.device:
        return self.network.head.weight.device

    def segment(self, image: Image) -> Prediction:
        """Segment a volume, or a photograph of shape (rows, columns, 1 or 3 samples).

        Raises:
            ValueError: The model can't take this input.
        """
        frame, unfit = self._extracted(image)
        view = frame.view()
        code = self.code(view)
        expert, unsuited = self.expert(view, code)
        values, signs = expert.examine(view, code)
        field = frame.field_mask() if isinstance(frame, PhotographFrame) else None
        reason = unfit or expert._doubt(signs) or unsuited
        return Prediction(frame.restore(values), field, reason, signs.certainty)

    def organ(self, volume: Volume) -> Organ:
        """What the extractor finds."""
        assert self.extractor and self.manifest.preprocessing.kind == "volume"
        grid, pixels = gridded(volume, self.manifest.preprocessing)
        found = self.extractor.segment(grid.holding(pixels[:1]))
        name = self.extractor.manifest.segments[0].label
        return Organ.cut_out(
            pixels, grid, found.masks[0], scan=volume, name=name, unfamiliar=bool(found.doubt)
        )

    def frame(self, image: Image) -> Frame:
        """The image, or the organ that the extractor finds, at the model's scale."""
        return self._extracted(image)[0]

    @torch.no_grad()
    def code(self, view: View) -> Tensor:
        """The domain code, (1, code_size)."""
        prior = self.manifest.architecture.prior
        return self.network.code(view.thumbnail(prior.side if prior else 1)[None].to(self.device))

    def expert(self, view: View, code: Tensor) -> tuple["Model", str | None]:
        """The best expert for the image, and any doubt about it. A model without is its own."""
        if not self.chooser:
            return self, None
        number, reason = self.chooser.choose(domain(self.network, view, code))
        return self.experts[number], reason

    def values(self, view: View, code: Tensor) -> np.ndarray:
        """float32 (segments, *space), above 0 within each segment."""
        return self.expert(view, code)[0].examine(view, code)[0]

    @torch.inference_mode()
    def examine(self, view: View, code: Tensor) -> tuple[np.ndarray, Signs]:
        """One forward pass: the values, and the signs of whether to trust them."""
        pixels, survey = self.network.inputs(view)
        output, deepest = self.network.trace(pixels, code, survey)
        logits = output[0][tuple(map(slice, (None, *view.inside.shape)))].cpu().numpy()
        faint = clean(logits, self.manifest)
        signs = Signs(
            pooled(deepest, view.inside), certainty(logits, view.inside), view.light, faint
        )
        return contested(logits) if self.manifest.exclusive else logits, signs

    def _extracted(self, image: Image) -> tuple[Frame, str | None]:
        """The frame of the organ, if the model has an extractor, and any doubt about it."""
        if not (self.extractor and isinstance(image, Volume)):
            return self._framed(image), None
        organ, whole = self.organ(image), self.manifest.whole
        frame = cast(ScanFrame, self._framed(organ.volume)).standing_for(image)
        return frame, organ.doubt(whole) if whole else None

    def _framed(self, image: Image) -> Frame:
        settings, channels = self.manifest.preprocessing, self.manifest.channels
        if isinstance(settings, PhotographSettings):
            if isinstance(image, Volume):
                raise ValueError("the model takes a 2D image, not a volume")
            return PhotographFrame.around(image, settings, channels=channels)
        if not isinstance(image, Volume):
            raise ValueError("the model takes a volume, not a 2D image")
        return ScanFrame.around(image, settings, channels=channels)

    def _doubt(self, signs: Signs) -> str | None:
        familiar = self.manifest.familiar
        return doubt(signs, float(self.resemblance(signs.features)), familiar) if familiar else None

    def _stored(self) -> nn.Module:
        parts: dict[str, nn.Module] = {"network": self.network, "resemblance": self.resemblance}
        if self.extractor:
            parts["extractor"] = self.extractor._stored()
        if self.chooser:
            parts["chooser"] = self.chooser
            parts["experts"] = nn.ModuleList(expert._stored() for expert in self.experts)
        return nn.ModuleDict(parts)


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")
