"""The series of a study as the channels of one array, each of which an nnU-Net must have."""

from collections.abc import Mapping, Sequence

import numpy as np

from segmentation.alignment import align_study
from segmentation.nnunet.arrays import OrientedVolume
from segmentation.organ import Organ
from segmentation.plans import VolumeSettings
from segmentation.preprocessing.scan import foreground
from segmentation.segmenter import Candidate, Doubt
from segmentation.volume import Volume

FOR_ALIGNMENT = VolumeSettings(spacing=(1.5, 1.5, 1.5))
LEAST_AGREEMENT = 0.09  # these two as for the Adaptive UNet
LEAST_COVERAGE = 0.7


def named(candidates: Sequence[Candidate], inputs: Sequence[str]) -> dict[str, int]:
    """For each input, the first candidate that can be nothing else."""
    if len(inputs) == 1:
        if len(candidates) > 1:
            raise ValueError(f"the model takes one image, not {len(candidates)}")
        return {inputs[0]: 0}
    names = [each.inputs for each in candidates]
    return {name: names.index((name,)) for name in inputs if (name,) in names}


def stacked(
    series: Mapping[str, Volume], reference: str, orientation: str, thick_axis: int | None
) -> tuple[np.ndarray, OrientedVolume, list[Doubt]]:
    """(channels, z, y, x) on the reference's grid, that grid, and any doubts.

    A series on that very grid is taken as it is, as nnU-Net takes it. Another is registered.
    """
    oriented = {
        name: OrientedVolume.of(volume, orientation, thick_axis) for name, volume in series.items()
    }
    first = oriented[reference]
    arrays, doubts = {name: each.array for name, each in oriented.items()}, []
    if elsewhere := [name for name in series if not oriented[name].has_the_grid_of(first)]:
        organs = {
            name: Organ.whole(series[name], FOR_ALIGNMENT) for name in (reference, *elsewhere)
        }
        matrices = align_study(organs, LEAST_AGREEMENT)
        body = foreground(first.array)
        for name in elsewhere:
            moved = OrientedVolume.of(
                series[name].moved(matrices.get(name, np.eye(4))), orientation
            )
            array = moved.on_the_grid_of(first, outside=np.nan)
            is_outside = np.isnan(array)
            arrays[name] = np.where(is_outside, min(moved.array.min(), 0), array)
            if name not in matrices:
                message = f"the {name} can't be aligned with the {reference}, but by its header"
                doubts.append(Doubt("unaligned", message))
            if np.count_nonzero(body & ~is_outside) < LEAST_COVERAGE * np.count_nonzero(body):
                message = f"the {name} covers much less than the {reference}"
                doubts.append(Doubt("partial-organ", message))
    return np.stack(list(arrays.values())), first, doubts
