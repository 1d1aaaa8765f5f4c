"""Tiny real bundles for tests, made without training."""

import torch

from segmentation.manifest import Accepts, Code, Manifest, Runtime, Segment
from segmentation.model import Model
from segmentation.plans import Architecture, Fusion, PhotographSettings, Prior, VolumeSettings

COLOURS = [(60, 200, 90), (250, 200, 40), (230, 60, 60)]


def tiny_manifest(
    *, dimensions, segments=1, modalities=("MR", "CT"), spacing=2.0, needs_contrast=(), **changes
):
    """`needs_contrast` holds the indices of segments, from 0. `changes` may be the runtime's."""
    fields = {
        "name": "threshold",
        "version": "1",
        "description": "Marks what is bright.",
        "dimensions": dimensions,
        "channels": 1,
        "accepts": Accepts(modalities=tuple(modalities)),
        "segments": [
            Segment(
                label=f"Bright {index + 1}",
                category=Code(value="85756007", scheme="SCT", meaning="Tissue"),
                type=Code(value="85756007", scheme="SCT", meaning="Tissue"),
                colour=COLOURS[index % len(COLOURS)],
                needs_contrast=index in needs_contrast,
            )
            for index in range(segments)
        ],
        "preprocessing": PhotographSettings(size=256)
        if dimensions == 2
        else VolumeSettings(spacing=(spacing,) * 3, intensity="range"),
        "architecture": Architecture(
            widths=(2, 2), statistics="stored", prior=Prior(widths=(2, 2), side=4)
        ),
    }
    fields |= changes
    runtime = {key: fields.pop(key) for key in fields.keys() & Runtime.model_fields.keys()}
    return Manifest(**fields, runtime=runtime)


def threshold_bundle(
    folder, *, dimensions, segments=1, modalities=("MR", "CT"), spacing=2.0, needs_contrast=()
):
    """Write a bundle that marks bright pixels, each segment a brighter part of the one before.

    In a volume the thresholds are 0.5, 0.7, 0.82, ... of the way from its lowest value to its
    highest. In a 2D image they lie that many times 1.5 mean deviations above the mean.
    """
    manifest = tiny_manifest(
        dimensions=dimensions,
        segments=segments,
        modalities=modalities,
        spacing=spacing,
        needs_contrast=needs_contrast,
    )
    _thresholding(manifest).save(folder)
    return folder


def study_manifest(**changes):
    architecture = Architecture(
        widths=(2, 2),
        statistics="stored",
        prior=Prior(kind="contrast", widths=(2, 2)),
        fusion=Fusion(width=2),
    )
    fields = {"inputs": ("t1ce", "flair", "t2", "t1"), "architecture": architecture}
    return tiny_manifest(
        dimensions=3, segments=3, modalities=("MR",), needs_contrast=(1, 2), **fields | changes
    )


def study_bundle(folder, **changes):
    """Write a bundle of four inputs that marks what is bright in their sum, and has no doubts.

    Its domain codes find every input equally likely.
    """
    _thresholding(study_manifest(**changes)).save(folder)
    return folder


def _thresholding(manifest):
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        model = Model(manifest)
        network = model.predictor.network
        network.narrow[0].weight.zero_()
        for layer in (*network.encoder[0], *network.decoder[0]):
            torch.nn.init.dirac_(layer.convolution.weight)
        network.head.weight.zero_()[:, 0] = 20
        network.head.bias.copy_(-20 * (1 - 0.5 * 0.6 ** torch.arange(len(manifest.segments))))
        if fusion := network.fusion:
            for weights in (*network.prior.classifier.parameters(), *fusion.widen.parameters()):
                weights.zero_()
            fusion.norm.style.zero_()
            fusion.weight.fill_(1)
            torch.nn.init.eye_(fusion.skip.weight)
    return model
