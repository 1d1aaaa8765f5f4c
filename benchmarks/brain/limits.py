"""What the training cases say about the limits for alignment and for a whole brain."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from benchmarks.brain.sets import SETS, open_sets
from segmentation.alignment import align
from segmentation.model import Model
from tests.brains import as_thick_slices, part_of

TENTHS = ((0, 0.9), (0.1, 1))
QUANTILES = (0, 0.02, 0.05, 0.5, 0.95, 0.98, 1)


def limits(model: Model) -> Iterator[str]:
    """Every second BraTS case is made thick and moved; the real heads are as they came."""
    rng, organ = np.random.default_rng(0), model.preprocessor.organ
    found: dict[str, list[float]] = defaultdict(list)
    previous = None
    for number, case in enumerate(open_sets(SETS, "train")[0].cases):
        stripped = case.name.startswith("brats")
        if stripped and number % 2:
            continue
        volumes = dict(zip(case.channels, case.read().channels, strict=True))
        if stripped:
            volumes = as_thick_slices(volumes, rng)
        first, *others = list(volumes.values())
        reference = organ(first)
        found["Flattest end of a whole brain, cm²"].append(reference.extent.end)
        if number % 2 == 0:
            brain, span = model.extractor.segment(first).masks[0], TENTHS[rng.integers(2)]
            part = part_of(first, brain, rng.integers(3), *span)
            found["The same with a tenth missing"].append(organ(part).extent.end)
        if others:
            series = organ(others[rng.integers(len(others))])
            found["Agreement within a study"].append(align(series, reference).agreement)
            if previous and number % 2 == 0:
                found["Agreement with another patient"].append(align(previous, reference).agreement)
            previous = series
    yield f"| | Count | {' | '.join(f'{q:.0%}' for q in QUANTILES)} |"
    for name, values in found.items():
        cells = (f"{value:.3g}" for value in np.quantile(values, QUANTILES))
        yield f"| {name} | {len(values)} | {' | '.join(cells)} |"
