"""What an nnU-Net takes and marks, in the node's terms, from its ``dataset.json``."""

import re
from collections.abc import Sequence
from typing import Any

from segmentation.manifest import CONTRAST_INPUT, ONE_INPUT
from training.data.dataset import input_name
from training.data.decathlon import Description
from training.derive import filled
from training.errors import TrainingError
from training.recipe import SEQUENCES, Settings


def contract(
    dataset: dict[str, Any], dimensions: int, channels: int, names: Sequence[str]
) -> Settings:
    """The manifest's inputs, accepted modalities and segments.

    Args:
        channels: How many the network has, which for a picture are its samples.
        names: What the channels are, in place of their names in ``dataset``.
    """
    labels = {name: values for name, values in dataset["labels"].items() if name != "ignore"}
    description = Description.model_validate(dataset | {"labels": labels})
    if names and len(names) != channels:
        raise TrainingError(f"--channels names {len(names)}, and the model has {channels}")
    description.channels = dict(enumerate(map(input_name, names or description.names)))
    inputs = _inputs(description.names, dimensions, channels)
    segments: list[Settings] = [
        each | {"label": each["label"][:64], "needs_contrast": inputs == (CONTRAST_INPUT,)}
        for each in filled(description.segments(), (), dimensions)
    ]
    return {
        "inputs": inputs,
        "accepts": {"modalities": description.modalities},
        "segments": segments,
        "exclusive": len(segments) > 1 and all(len(each["values"]) == 1 for each in segments),
    }


def _inputs(names: Sequence[str], dimensions: int, channels: int) -> tuple[str, ...]:
    if dimensions == 2:
        if channels not in (1, 3):
            raise TrainingError(f"a picture has 1 or 3 channels, and the model takes {channels}")
        return ONE_INPUT
    inputs = tuple(names)
    if len(set(inputs)) < len(inputs):
        raise TrainingError(
            f"its channels are named {', '.join(names)}: say what each is, in their order, as in "
            "--channels t1ce,flair"
        )
    return inputs if len(inputs) > 1 or inputs[0] in SEQUENCES else ONE_INPUT


def title(dataset_name: str) -> str:
    """Such as "spleen" for ``Dataset009_Spleen``."""
    return re.sub(r"[\W_]+", "-", re.sub(r"^Dataset\d+_", "", dataset_name)).lower()[:64]
