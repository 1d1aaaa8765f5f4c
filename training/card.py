"""The first draft of a model card, for the model's maker to add to."""

from collections.abc import Mapping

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


def _takes(manifest: Manifest) -> str:
    if len(manifest.inputs) > 1:
        share = "all" if manifest.needs_every_input else "any"
        return f"{share} of the series {', '.join(manifest.inputs)}"
    if isinstance(manifest.runtime, Runtime):
        return f"channels: {', '.join(manifest.runtime.channel_names)}"
    return f"one {manifest.inputs[0]}"
