"""Episodic inference: one image in, its masks out, with no gradient and nothing kept."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn import functional

from segmentation.bundle import WEIGHTS, Bundle, BundleError, write_manifest
from segmentation.doubt import Resemblance, Signs, certainty, doubt, pooled
from segmentation.manifest import Manifest, PhotographSettings
from segmentation.network import TILE, AdaptiveUNet
from segmentation.photograph import PhotographFrame
from segmentation.scan import ScanFrame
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
    """

    masks: np.ndarray
    field: np.ndarray | None
    doubt: str | None


class Model:
    """A network with the preprocessing that its manifest asks for."""

    def __init__(self, manifest: Manifest, network: AdaptiveUNet) -> None:
        self.manifest, self.network = manifest, network
        self.resemblance = Resemblance(manifest.architecture.widths[-1])

    @classmethod
    def untrained(cls, manifest: Manifest) -> "Model":
        network = AdaptiveUNet(
            manifest.architecture,
            dimensions=manifest.dimensions,
            channels=manifest.channels,
            segments=len(manifest.segments),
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
        frame = self.frame(image)
        view = frame.view()
        values, signs = self.examine(view, self.code(view))
        familiar, distance = self.manifest.familiar, float(self.resemblance(signs.features))
        reason = doubt(signs, distance, familiar) if familiar else None
        field = frame.field_mask() if isinstance(frame, PhotographFrame) else None
        return Prediction(frame.restore(values), field, reason)

    def frame(self, image: Image) -> Frame:
        """The image at the model's scale, with the way back."""
        settings, channels = self.manifest.preprocessing, self.manifest.channels
        if isinstance(settings, PhotographSettings):
            if isinstance(image, Volume):
                raise ValueError("the model takes a 2D image, not a volume")
            return PhotographFrame.around(image, settings, channels=channels)
        if not isinstance(image, Volume):
            raise ValueError("the model takes a volume, not a 2D image")
        return ScanFrame.around(image, settings, channels=channels)

    @torch.no_grad()
    def code(self, view: View) -> Tensor:
        """The domain code, (1, code_size)."""
        prior = self.manifest.architecture.prior
        return self.network.code(view.thumbnail(prior.side if prior else 1)[None].to(self.device))

    def values(self, view: View, code: Tensor) -> np.ndarray:
        """float32 (segments, *space), above 0 within each segment."""
        return self.examine(view, code)[0]

    @torch.inference_mode()
    def examine(self, view: View, code: Tensor) -> tuple[np.ndarray, Signs]:
        """One forward pass: the values, and the signs of whether to trust them."""
        architecture, space = self.manifest.architecture, view.inside.shape
        pixels = padded(torch.from_numpy(view.pixels), architecture.multiple(len(space)))
        survey = view.survey(TILE * architecture.stem)
        inputs = pixels[None].to(self.device), code, survey[None].to(self.device)
        logits, deepest = self.network.trace(*inputs)
        logits = logits[0][tuple(map(slice, (None, *space)))]
        values = (_contested(logits) if self.manifest.exclusive else logits).cpu().numpy()
        sureness = certainty(logits.cpu().numpy(), view.inside)
        return values, Signs(pooled(deepest, view.inside), sureness, view.light)

    def _stored(self) -> nn.Module:
        return nn.ModuleDict({"network": self.network, "resemblance": self.resemblance})


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def padded(pixels: Tensor, multiple: tuple[int, ...]) -> Tensor:
    """Extend (channels, *space) at its far ends until each side divides by its multiple."""
    lacking = [-length % step for length, step in zip(pixels.shape[1:], multiple, strict=True)]
    if not any(lacking):
        return pixels
    return functional.pad(pixels, [n for lack in lacking[::-1] for n in (0, lack)], "replicate")


def _contested(logits: Tensor) -> Tensor:
    """Lower each logit to its lead over the others, so that one at most stays above 0."""
    if len(logits) == 1:
        return logits
    first, second = logits.topk(2, dim=0).values
    return logits - torch.where(logits == first, second, first).clamp_min(0)
