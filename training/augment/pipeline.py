"""The lists of transforms that a recipe's augmentation stands for."""

from collections.abc import Sequence

import numpy as np

from training.augment import artefacts, brain, channels, head, intensity, lesions, photograph
from training.augment.compose import Compose
from training.recipe import Augmentation
from training.samples import Sample


def augmenter(
    settings: Augmentation, dimensions: int, samples: Sequence[Sample]
) -> Compose[Sample]:
    """Makes a sample another patient, as another scanner would show them.

    Args:
        samples: Where lesions to graft and sequences to blend come from.
    """
    return Compose([_anatomy(settings, dimensions, samples), appearance(settings, dimensions)])


def appearance(settings: Augmentation, dimensions: int) -> Compose[Sample]:
    """The changes that a camera or scanner makes, in the order in which it makes them."""
    strength, often = settings.appearance, min(settings.appearance, 1)
    if dimensions == 2:
        return Compose(
            [
                photograph.RandomMottling(0.4 * often, strength),
                photograph.RandomLighting(0.5 * often, strength),
                photograph.RandomBlur(0.3 * often, strength),
                photograph.RandomColour(0.8 * often, strength),
                photograph.RandomNoise(0.4 * often, strength),
                photograph.RandomCompression(0.25 * often, strength),
                photograph.RandomSharpening(0.15 * often, strength),
            ]
        )
    of_a_channel = Compose[np.ndarray](
        [
            intensity.RandomCurve(settings.curves),
            intensity.RandomFold(settings.folded),
            intensity.RandomGamma(0.8 * often, strength),
            intensity.RandomBiasField(0.6 * often, strength),
            intensity.RandomMotion(settings.motion),
            intensity.RandomGhosting(settings.ghosting),
            intensity.RandomAnisotropy(0.3 * often, strength),
            intensity.RandomNoise(0.4 * often, strength),
            intensity.RandomQuickScan(settings.coarse),
            intensity.RandomMisalignment(settings.misaligned),
        ]
    )
    lone = channels.RandomLoneChannel(settings.lone_channel)
    return Compose([lone, channels.EachChannel(of_a_channel)])


def _anatomy(settings: Augmentation, dimensions: int, samples: Sequence[Sample]) -> Compose[Sample]:
    if dimensions == 2:
        return Compose([artefacts.RandomFundusArtefacts(settings.artefacts)])
    return Compose(
        [
            lesions.RandomLesionGraft(settings.grafted, samples),
            lesions.RandomLesionRemoval(settings.healed),
            lesions.RandomLesionContrast(settings.faded, (0.5, 1.3)),
            lesions.RandomLesionContrast(settings.reversed, (-0.5, -0.05)),
            lesions.RandomLesionLevels(settings.tinted),
            brain.RandomWideVentricles(settings.ventricles),
            brain.RandomWhiteMatterDisease(settings.white_matter),
            brain.RandomConfluentDisease(settings.confluent),
            brain.RandomCavity(settings.cavities),
            channels.RandomBlend(settings.blended, samples),
            brain.RandomExtractionError(settings.ragged),
            head.RandomHead(settings.heads, settings.brainless),
        ]
    )
