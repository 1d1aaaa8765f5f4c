"""The loss plot and the sheet of overlays."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from segmentation.preprocessing.photograph import scaled
from segmentation.segmenter import Image
from segmentation.volume import Volume
from training.fit import History

TILE = 480
COLUMNS = 4
COLOURS = {"agreed": (255, 240, 170), "missed": (0, 120, 255), "extra": (240, 40, 40)}


def plot_history(history: History, path: Path) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    window = max(1, len(history.losses) // 50)
    smooth = np.convolve(history.losses, np.ones(window) / window, "valid")
    axes.plot(history.losses, color="tab:blue", alpha=0.15, linewidth=0.5)
    axes.plot(np.arange(len(smooth)) + window / 2, smooth, color="tab:blue")
    axes.set_xlabel("Step")
    axes.set_ylabel("Training loss", color="tab:blue")
    if history.scores:
        right = axes.twinx()
        right.plot(list(history.scores), list(history.scores.values()), "o-", color="tab:orange")
        right.set_ylabel("Validation Dice, at the model's scale", color="tab:orange")
    figure.savefig(path, dpi=110)


def overlay(image: Image, found: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """A small RGB picture of the errors; for a volume, in the frame with most labelled."""
    if isinstance(image, Volume):
        frame = (truth if truth.any() else found).sum(axis=(0, 2, 3)).argmax()
        plane, found, truth = image.voxels[0, frame], found[:, frame], truth[:, frame]
        size = plane.shape * np.linalg.norm([image.row_step, image.column_step], axis=1)
        if (
            image.row_step @ (0, 1, -1) < 0
        ):  # as NIfTI's RAS is: show the front, or the head, on top
            plane, found, truth = (np.flip(part, -2) for part in (plane, found, truth))
    else:
        plane, size = image[..., image.shape[2] // 2], np.array(image.shape[:2])
    rows, columns = np.maximum(size * TILE / size.max(), 1).astype(int)
    grey = scaled(plane.astype(np.float32), rows, columns)
    low, high = np.percentile(grey, [0.5, 99.5])
    picture = 190 * ((grey - low) / ((high - low) or 1)).clip(0, 1).repeat(3, axis=2)
    parts = found & truth, truth & ~found, found & ~truth
    for part, colour in zip(parts, COLOURS.values(), strict=True):
        cover = scaled(part.any(axis=0) * np.uint8(255), rows, columns) / 255
        picture += 0.8 * cover * (colour - picture)
    return picture.astype(np.uint8)


def plot_sheet(pictures: dict[str, np.ndarray], path: Path) -> None:
    """The pictures in a grid, each under its title."""
    columns = min(COLUMNS, len(pictures))
    rows = -(-len(pictures) // columns)
    figure = Figure(figsize=(4.4 * columns, 4.6 * rows + 0.4), layout="constrained")
    for place, (title, picture) in enumerate(pictures.items(), start=1):
        axes = figure.add_subplot(rows, columns, place)
        axes.imshow(picture)
        axes.set_title(title, parse_math=False)
        axes.set_axis_off()
    keys = [Patch(color=tuple(np.divide(rgb, 255)), label=name) for name, rgb in COLOURS.items()]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys))
    figure.savefig(path, dpi=100)
