"""A trained nnU-Net as a segmenter. Its own package preprocesses, predicts and resamples."""

import copy
import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
import torch
from nnunetv2.inference.export_prediction import (
    convert_predicted_logits_to_segmentation_with_correct_shape,
)
from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor
from nnunetv2.utilities.plans_handling.plans_handler import PlansManager
from safetensors import SafetensorError
from safetensors.torch import load_model, save_model
from torch import Tensor, nn

from segmentation.bundle import MANIFEST, WEIGHTS, Bundle, BundleError, write_manifest
from segmentation.doubt import SAMPLED, Evidence, FeatureGaussian, certainty, doubts_of
from segmentation.manifest import Manifest
from segmentation.nnunet.arrays import picture_array, thick_axis_of
from segmentation.nnunet.channels import named, stacked
from segmentation.nnunet.network import must_be_known, new_network
from segmentation.nnunet.settings import REORIENTING, NnUNetRuntime
from segmentation.predictor import best_device
from segmentation.preprocessing.scan import light_of
from segmentation.segmenter import Candidate, Images, Prediction, as_candidates
from segmentation.volume import MAX_GRID_VOXELS, Volume

PERCENTILES = (1, 10, 25, 50, 75, 90, 99)
# What nnU-Net raises when its plans are not as it expects them.
MISFITS = (ArithmeticError, AssertionError, AttributeError, ImportError, LookupError)
BAD_PLANS = (*MISFITS, RuntimeError, TypeError, ValueError)


class NnUNet:
    """The folds of an nnU-Net, whose weights are random until they are loaded.

    Building one raises one of BAD_PLANS if nnU-Net can't follow the manifest.
    """

    def __init__(self, manifest: Manifest) -> None:
        assert isinstance(manifest.runtime, NnUNetRuntime)
        self.manifest, self.runtime = manifest, manifest.runtime
        self.plans = PlansManager(copy.deepcopy(self.runtime.plans))
        self.configuration = self.plans.get_configuration(self.runtime.configuration)
        self.channels = len(self.configuration.normalization_schemes)
        must_be_known(self.configuration)
        self.preprocessor = self.configuration.preprocessor_class(verbose=False)
        self.network = new_network(self.runtime, self.plans, self.channels)
        self.folds = nn.ModuleList(copy.deepcopy(self.network) for _ in self.runtime.folds)
        self.resemblance = FeatureGaussian(len(PERCENTILES) * self.channels)

    @classmethod
    def load(cls, bundle: Bundle) -> Self:
        path = bundle.path / WEIGHTS
        try:
            model = cls(bundle.manifest)
        except BAD_PLANS as error:
            raise BundleError(f"{bundle.path / MANIFEST} makes no nnU-Net: {error!r}") from error
        try:
            load_model(model._weights(), path)
        except (OSError, SafetensorError) as error:
            raise BundleError(f"{path} can't be read: {error}") from error
        except RuntimeError as error:
            raise BundleError(f"{path} doesn't fit the manifest's architecture") from error
        return model

    def save(self, folder: Path) -> None:
        """Write the model as a bundle. A layer that has several names is stored once."""
        folder.mkdir(parents=True, exist_ok=True)
        save_model(self._weights(), str(folder / WEIGHTS))
        write_manifest(folder, self.manifest)

    def identify(self, candidates: Sequence[Candidate]) -> dict[str, int]:
        """Name the series of a study by their headers alone."""
        return named(candidates, self.manifest.inputs)

    def segment(self, images: Images, *, reference: str | None = None) -> Prediction:
        """Segment an image or a study, as ``Segmenter.segment`` describes."""
        prediction, evidence = self.examine(images, reference=reference)
        if not (limits := self.runtime.familiar):
            return prediction
        doubts = doubts_of(evidence, float(self.resemblance(evidence.features)), limits)
        return replace(prediction, doubts=(*prediction.doubts, *doubts))

    def examine(
        self, images: Images, *, reference: str | None = None
    ) -> tuple[Prediction, Evidence]:
        """The prediction, and the evidence by which it may be doubted."""
        candidates = as_candidates(images, self.manifest.inputs)
        inputs = self.identify(candidates)
        if lacking := [name for name in self.manifest.inputs if name not in inputs]:
            raise ValueError(
                f"it needs each of {', '.join(self.manifest.inputs)}, and no series is known to "
                f"be the {' or the '.join(lacking)}"
            )
        first = reference or self.manifest.inputs[0]
        image = candidates[inputs[first]].image
        if self.runtime.orientation:
            series = {name: _volume(candidates[at]) for name, at in inputs.items()}
            array, oriented, doubts = stacked(
                series, first, self.runtime.orientation, self._thick_axis
            )
            labels, evidence = self._predict(array, oriented.spacing, light_of(series[first]))
            restored = oriented.restored
        elif isinstance(image, Volume):
            raise ValueError("the model takes a 2D image, not a volume")
        else:
            array, doubts, restored = picture_array(image, self.channels), [], _only_frame
            labels, evidence = self._predict(array, self._usual_spacing, array.mean() / 255)
        prediction = Prediction(
            masks=np.stack(
                [restored(np.isin(labels, each.values)) for each in self.manifest.segments]
            ),
            field=None if isinstance(image, Volume) else np.ones(image.shape[:2], bool),
            certainty=evidence.certainty,
            doubts=tuple(doubts),
            inputs=inputs,
            left_out={
                at: "the model has a series for each input, or its header names none of them"
                for at in range(len(candidates))
                if at not in inputs.values()
            },
            reference=inputs[first],
        )
        return prediction, evidence

    def _predict(
        self, array: np.ndarray, spacing: list[float], light: float
    ) -> tuple[np.ndarray, Evidence]:
        """The label map that ``nnUNetv2_predict`` gives for a (channels, z, y, x) array."""
        self._check(array, spacing)
        with redirect_stdout(io.StringIO()):  # nnU-Net prints, whatever it is told
            predictor = nnUNetPredictor(device=best_device(), allow_tqdm=False)
            predictor.manual_initialization(
                self.network,
                self.plans,
                self.configuration,
                [fold.state_dict() for fold in self.folds],
                self.runtime.dataset,
                self.runtime.trainer,
                self.runtime.mirror_axes or None,
            )
            data, _, properties = self.preprocessor.run_case_npy(
                array,
                None,
                {"spacing": spacing},
                self.plans,
                self.configuration,
                self.runtime.dataset,
            )
            logits = predictor.predict_logits_from_preprocessed_data(torch.from_numpy(data)).cpu()
            labels = convert_predicted_logits_to_segmentation_with_correct_shape(
                logits,
                self.plans,
                self.configuration,
                predictor.label_manager,
                properties,
                num_threads_torch=torch.get_num_threads(),
            )
        return labels, _evidence(data, logits, light, regions=predictor.label_manager.has_regions)

    def _check(self, array: np.ndarray, spacing: list[float]) -> None:
        if not np.isfinite(array).all():
            raise ValueError("the image has values that are not finite numbers")
        schemes = self.configuration.normalization_schemes
        if "RGBTo01Normalization" in schemes and not 0 <= array.min() <= array.max() <= 255:
            raise ValueError("the model takes pictures of 8 bits")
        wanted = self.configuration.spacing
        own = [spacing[axis] for axis in self.plans.transpose_forward][-len(wanted) :]
        if (size := array[0].size * np.prod(own) / np.prod(wanted)) > MAX_GRID_VOXELS:
            raise ValueError(f"the image is too large: {size:,.0f} voxels at the model's spacing")

    @property
    def _thick_axis(self) -> int | None:
        """A reader that doesn't reorient leaves the slices where they were, however oblique."""
        reorients = self.runtime.plans["image_reader_writer"] in REORIENTING
        return None if reorients else thick_axis_of(self._usual_spacing)

    @property
    def _usual_spacing(self) -> list[float]:
        """The median spacing of the training images.

        It is also used for a picture, which has none.
        """
        spacing = self.plans.original_median_spacing_after_transp
        return [spacing[axis] for axis in self.plans.transpose_backward]

    def _weights(self) -> nn.Module:
        return nn.ModuleDict({"folds": self.folds, "resemblance": self.resemblance})


def _volume(candidate: Candidate) -> Volume:
    if not isinstance(candidate.image, Volume):
        raise ValueError("the model takes a volume, not a 2D image")
    if len(candidate.image.voxels) > 1:
        raise ValueError(f"each input has one channel, not {len(candidate.image.voxels)}")
    return candidate.image


def _only_frame(mask: np.ndarray) -> np.ndarray:
    return mask[0]


def _evidence(data: np.ndarray, logits: Tensor, light: float, *, regions: bool) -> Evidence:
    """The features are the levels of the preprocessed image.

    The network's own would say little, as it normalises each of them within every patch.
    """
    step = 1 + data[0].size // SAMPLED
    levels = np.percentile(data.reshape(len(data), -1)[:, ::step], PERCENTILES, axis=1)
    odds = logits.flatten(1)[:, ::step].float()
    if not regions:  # the first class is the background
        odds = odds[1:].logsumexp(dim=0, keepdim=True) - odds[0]
    sureness = certainty(odds.numpy(), np.ones(odds.shape[1], bool))
    return Evidence(
        torch.tensor(levels.ravel(), dtype=torch.float32), sureness, float(light), False
    )
