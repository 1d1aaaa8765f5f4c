"""What a new model is known by: its version, and a draft of its card for its maker to add to."""

import hashlib
from collections.abc import Mapping

from torch import nn

from segmentation.bundle import UNDIGESTED
from segmentation.manifest import Manifest, Runtime


def model_card(manifest: Manifest, sections: Mapping[str, str]) -> str:
    """``sections`` are further Markdown, by heading."""
    scores = [f"| {name} | {score:.1f} |" for name, score in manifest.scores.items()]
    table = ["| Measured on | Mean Dice |", "|---|---|", *scores] if scores else ["None measured."]
    lines = [
        f"# {manifest.name} {manifest.version}",
        "",
        f"{manifest.description} Research software, not a medical device.",
        "",
        *([f"- Fine-tuned from: {manifest.parent}"] if manifest.parent else []),
        f"- Input: {manifest.dimensions}D; {_takes(manifest)}",
        f"- Modalities: {', '.join(manifest.accepts.modalities) or 'any'}",
        f"- Segments: {', '.join(segment.label for segment in manifest.segments)}",
        f"- Trained on: {'; '.join(manifest.training_data)}",
    ]
    for heading, text in {"Scores": "\n".join(table), **sections}.items():
        lines += ["", f"## {heading}", "", text]
    return "\n".join(lines) + "\n"


def short_digest(manifest: Manifest, weights: nn.Module) -> str:
    """Six digits for a version, which differ between any two models."""
    digest = hashlib.sha256(manifest.model_dump_json(exclude=UNDIGESTED).encode())
    for tensor in weights.state_dict().values():
        digest.update(tensor.cpu().numpy().tobytes())
    return digest.hexdigest()[:6]


def _takes(manifest: Manifest) -> str:
    if len(manifest.inputs) > 1:
        share = "all" if manifest.needs_every_input else "any"
        return f"{share} of the series {', '.join(manifest.inputs)}"
    if isinstance(manifest.runtime, Runtime):
        return f"channels: {', '.join(manifest.runtime.channel_names)}"
    return f"one {manifest.inputs[0]}"
