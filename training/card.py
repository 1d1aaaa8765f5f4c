"""The first draft of a model card, for the model's maker to add to."""

from segmentation.manifest import Manifest


def model_card(manifest: Manifest) -> str:
    scores = [f"| {name} | {score:.1f} |" for name, score in manifest.scores.items()]
    table = ["| Measured on | Mean Dice |", "|---|---|", *scores] if scores else ["None measured."]
    takes = f"channels: {', '.join(manifest.runtime.channel_names)}"
    if len(manifest.inputs) > 1:
        takes = f"any of the series {', '.join(manifest.inputs)}"
    lines = [
        f"# {manifest.name} {manifest.version}",
        "",
        f"{manifest.description} Research software, not a medical device.",
        "",
        f"- Input: {manifest.dimensions}D; {takes}",
        f"- Modalities: {', '.join(manifest.accepts.modalities) or 'any'}",
        f"- Segments: {', '.join(segment.label for segment in manifest.segments)}",
        f"- Trained on: {'; '.join(manifest.training_data)}",
        "",
        "## Scores",
        "",
        *table,
    ]
    return "\n".join(lines) + "\n"
