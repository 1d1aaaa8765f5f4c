"""What the training cases say about the limits for alignment and for a whole brain."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from benchmarks.brain.sets import SETS, open_sets
from kit.brains import as_thick_slices, part_of
from segmentation.alignment import align
from segmentation.model import Model

TWENTIETHS = ((0, 0.95), (0.05, 1))
ENDS = ("right", "left", "front", "back", "bottom", "top")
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
        for end, area in zip(ENDS, reference.extent.ends, strict=True):
            found[f"The {end} end of a whole brain, cm²"].append(area)
        if number % 2 == 0:
            brain, span = model.extractor.segment(first).masks[0], TWENTIETHS[rng.integers(2)]
            ends = organ(part_of(first, brain, rng.integers(3), *span)).extent.ends
            cut = np.subtract(ends, reference.extent.ends).argmax()
            found[f"The {ENDS[cut]} end with a twentieth missing there"].append(ends[cut])
        if others:
            series = organ(others[rng.integers(len(others))])
            found["Agreement within a study"].append(align(series, reference).agreement)
            if previous and number % 2 == 0:
                found["Agreement with another patient"].append(align(previous, reference).agreement)
            previous = series
    yield f"| | Count | {' | '.join(f'{q:.0%}' for q in QUANTILES)} |"
    for name, values in sorted(found.items()):
        cells = (f"{value:.3g}" for value in np.quantile(values, QUANTILES))
        yield f"| {name} | {len(values)} | {' | '.join(cells)} |"
