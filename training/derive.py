"""Complete a recipe: whatever it leaves out is derived from the data."""

import re
from collections.abc import Sequence
from itertools import cycle

import numpy as np
from pydantic import TypeAdapter, ValidationError

from segmentation.bundle import first_problem
from segmentation.plans import Architecture, Preprocessing, VolumeSettings
from training.data.dataset import Dataset
from training.errors import TrainingError, refuse
from training.fingerprint import CaseFingerprint
from training.recipe import Recipe, Settings, merged

LARGEST_PICTURE = 768
GRID_VOXELS = 3_000_000
STRUCTURE_VOXELS = 500  # the spacing is not coarsened until a typical structure has fewer
PATCH_PIXELS = {2: 160**2, 3: 40**3}
MOST_LABELS = 128
BINARY = {1, 255, 65535}
TISSUE = {"value": "85756007", "scheme": "SCT", "meaning": "Tissue"}
ABNORMAL = "49755003"
LESION = re.compile(
    r"tumou?r|lesion|nodule|metasta|cancer|carcinoma|glioma|\bmass\b|\bcyst|\bgtv", re.I
)
SIDED = re.compile(r"left|right|(\b|_)[LR](\b|_)", re.IGNORECASE)
COLOURS = [(60, 200, 90), (250, 200, 40), (230, 60, 60), (70, 140, 240), (200, 90, 220)]
STUDY_ARCHITECTURE: Settings = {
    "statistics": "stored",
    "prior": {"kind": "contrast", "widths": [32, 48, 16]},
    "fusion": {"kind": "channels", "width": 16},
}
STUDY_LIMITS = {
    "least_probability": 0.02,
    "greatest_unknown": 0.5,
    "least_agreement": 0.09,
    "least_coverage": 0.7,
}


def complete(
    settings: Settings, dataset: Dataset, fingerprint: Sequence[CaseFingerprint]
) -> Recipe:
    """Later choices follow earlier ones, so a given spacing still gets a patch that suits it."""
    try:
        settings = merged(_described(dataset, fingerprint), settings)
        settings["segments"] = filled(
            settings["segments"], dataset.segments, len(fingerprint[0].extent)
        )
        settings = merged({"preprocessing": _preprocessing(dataset, fingerprint)}, settings)
        preprocessing: Preprocessing = TypeAdapter(Preprocessing).validate_python(
            settings["preprocessing"]
        )
        shape, spacing = _median_shape(preprocessing, fingerprint)
        settings = merged({"architecture": _architecture(shape, spacing, settings)}, settings)
        multiple = Architecture(**settings["architecture"]).multiple(len(shape))
        derived = {
            "exclusive": _exclusive(settings["segments"], fingerprint),
            "study": STUDY_LIMITS if settings.get("inputs") else {},
            "augmentation": _augmentation(settings, len(shape)),
            "training": {"steps": 3000, "batch": 4, "patch": _patch(shape, spacing, multiple)},
        }
        recipe = Recipe.model_validate(merged(derived, settings))
    except ValidationError as error:
        raise TrainingError(f"recipe: {first_problem(error)}") from error
    except (TypeError, IndexError, ValueError) as error:
        raise TrainingError(f"recipe: a table or list has the wrong form: {error}") from error
    _check_fit(recipe, dataset, fingerprint)
    return recipe


def _values(fingerprint: Sequence[CaseFingerprint]) -> set[int]:
    return {value for case in fingerprint for value in case.amounts}


def _described(dataset: Dataset, fingerprint: Sequence[CaseFingerprint]) -> Settings:
    count = max(case.channels for case in fingerprint)
    colour = count == 3 and len(fingerprint[0].extent) == 2
    named = len(dataset.channels) >= count
    numbered = ("red", "green", "blue") if colour else tuple(map(str, range(count)))
    return {
        "name": re.sub(r"[^\w+.-]", "-", dataset.name)[:64],
        "description": f"Trained on {dataset.name}.",
        "channels": dataset.channels if named else numbered,
        "accepts": {"modalities": dataset.modalities},
        "segments": _found_segments(dataset, fingerprint),
    }


def _found_segments(dataset: Dataset, fingerprint: Sequence[CaseFingerprint]) -> list[Settings]:
    """Return the segments that the layout names and some case has, or else one for each value."""
    values = _values(fingerprint)
    if named := [each for each in dataset.segments if values.intersection(each["values"])]:
        return named
    if len(values) < 2 or (values <= BINARY and all(len(f.amounts) < 2 for f in fingerprint)):
        return [{"label": "Foreground"}]
    return [{"label": f"Label {value}", "values": [value]} for value in sorted(values)]


def filled(segments: list[Settings], known: Sequence[Settings], dimensions: int) -> list[Settings]:
    """The segments, with what a data set has ``known`` of them, and defaults for the rest."""
    named = {segment["label"]: segment for segment in known}
    whole = [
        {"category": TISSUE, "type": TISSUE, "colour": colour}
        | named.get(dict(segment).get("label"), {})
        | segment
        for segment, colour in zip(segments, cycle(COLOURS))
    ]
    of_a_lesion = ["lesions", "diameters"] if dimensions == 3 else ["lesions"]
    return [{"measurements": of_a_lesion if _is_lesion(each) else []} | each for each in whole]


def _is_lesion(segment: Settings) -> bool:
    category = dict(segment["category"]).get("value")
    return category == ABNORMAL or bool(LESION.search(str(segment.get("label"))))


def _exclusive(segments: list[Settings], fingerprint: Sequence[CaseFingerprint]) -> bool:
    values = [value for segment in segments for value in segment.get("values", ())]
    disjoint = len(values) == len(set(values)) and all(s.get("values") for s in segments)
    return len(segments) > 1 and disjoint and not any(case.overlap for case in fingerprint)


def _preprocessing(dataset: Dataset, fingerprint: Sequence[CaseFingerprint]) -> Settings:
    extent = np.median([case.extent for case in fingerprint], axis=0)
    if len(extent) == 2:
        return {"kind": "photograph", "size": int(np.clip(extent.max(), 16, LARGEST_PICTURE))}
    spacing = np.median([case.spacing for case in fingerprint], axis=0)
    values = _values(fingerprint)
    sizes = [np.median([f.amounts[v] for f in fingerprint if v in f.amounts]) for v in values]
    smallest = min(sizes, default=np.inf)
    largest = max(case.extent.prod() for case in fingerprint)
    voxel = max(
        min(extent.prod() / GRID_VOXELS, smallest / STRUCTURE_VOXELS), largest / (8 * GRID_VOXELS)
    )
    while spacing.prod() < voxel:  # the finest axes give way first
        spacing = np.maximum(spacing, spacing.min() * 1.02)
    settings = {"kind": "volume", "spacing": [float(f"{step:.3g}") for step in spacing]}
    if dataset.modalities == ("CT",) and fingerprint[0].channels == 1 and values:
        low, high = np.percentile(np.concatenate([f.levels for f in fingerprint]), [0.5, 99.5])
        margin = max(0.25 * (high - low), 50)
        settings["intensity"] = [round(low - margin), round(high + margin)]
    return settings


def _median_shape(
    settings: Preprocessing, fingerprint: Sequence[CaseFingerprint]
) -> tuple[np.ndarray, ...]:
    """Shape and spacing of the median image at the model's scale."""
    extent = np.median([case.extent for case in fingerprint], axis=0)
    if isinstance(settings, VolumeSettings):
        return extent / settings.spacing, np.array(settings.spacing)
    return extent * settings.size / extent.max(), np.ones(2)


def _architecture(shape: np.ndarray, spacing: np.ndarray, settings: Settings) -> Settings:
    if len(shape) == 2:
        prior = {"widths": [8, 16, 32, 32], "side": 64}
        return {"widths": [24, 32, 48, 64], "stem": 2 if shape.max() > 256 else 1, "prior": prior}
    widths = dict(settings.get("architecture", {})).get("widths", [8, 16, 32, 64])
    pools = []
    for _ in widths[1:]:  # thick slices are pooled only once the other axes have caught up
        pools.append(np.where((spacing < 1.9 * spacing.min()) & (shape >= 8), 2, 1).tolist())
        shape, spacing = shape / pools[-1], spacing * pools[-1]
    if settings.get("inputs"):
        return {"widths": widths, "pools": pools} | STUDY_ARCHITECTURE
    return {"widths": widths, "pools": pools, "prior": {"widths": [8, 16, 32], "side": 16}}


def _patch(shape: np.ndarray, spacing: np.ndarray, multiple: tuple[int, ...]) -> list[int]:
    """Choose a patch that is as near a cube in millimetres as the image and the budget allow."""
    patch = 2 * np.array(multiple)
    while True:
        growing = [
            axis
            for axis, step in enumerate(multiple)
            if patch[axis] < shape[axis]
            and patch.prod() // patch[axis] * (patch[axis] + step) <= PATCH_PIXELS[len(shape)]
        ]
        if not growing:
            return patch.tolist()
        shortest = min(growing, key=lambda axis: patch[axis] * spacing[axis])
        patch[shortest] += multiple[shortest]


def _augmentation(settings: Settings, dimensions: int) -> Settings:
    labels = " ".join(str(segment.get("label")) for segment in settings["segments"])
    sided = SIDED.search(labels)
    several = dimensions == 3 and len(settings["channels"]) > 1 and not settings.get("inputs")
    return {
        "appearance": 0.5,
        "mirror": [] if sided else [dimensions - 1],
        "lone_channel": 0.25 if several else 0,
    }


def _check_fit(recipe: Recipe, dataset: Dataset, fingerprint: Sequence[CaseFingerprint]) -> None:
    found = _values(fingerprint)
    if len(recipe.segments) > MOST_LABELS:
        raise TrainingError(
            f"the labels hold {len(found)} different values: were they smoothed, or saved as JPEG?"
        )
    if recipe.dimensions == 2 and len(recipe.channels) > 4:
        raise TrainingError(f"a 2D model takes 4 channels at most, not {len(recipe.channels)}")
    refuse(
        [
            f"no case has '{segment.label}' (label values {list(segment.values)})"
            for segment in recipe.segments
            if not dataset.defers and segment.values and not found.intersection(segment.values)
        ]
    )
