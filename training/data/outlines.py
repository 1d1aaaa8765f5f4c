"""Label volumes with their organ, to train an extractor on."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from segmentation.segmenter import Segmenter
from segmentation.volume import Volume
from training.data.cases import Case, Labelled, difference
from training.data.dataset import Dataset
from training.errors import TrainingError
from training.progress import console, tracked


def outlined(dataset: Dataset, extractor: Segmenter | None) -> Dataset:
    """The cases whose organ is known, labelled with it.

    It is known from a case's own outline, from all that a stripped volume shows, or else from
    ``extractor``. The channels of a study that share a grid then vote, and lesions are added.
    """
    studies: dict[str, list[Case]] = {}
    for case in dataset.cases:
        studies.setdefault(case.study or case.name, []).append(case)
    outlines = {
        case: outline
        for cases in tracked(list(studies.values()), "Outlining")
        for case, outline in zip(cases, _outlines(cases, extractor), strict=True)
        if outline is not None
    }
    if not outlines:
        raise TrainingError("outline needs stripped volumes, their outlines, or an --extractor")
    if unknown := len(dataset.cases) - len(outlines):
        console.print(f"Left out, as they are not stripped and have no outline: {unknown} cases")
    cases = tuple(
        replace(case, read=partial(_relabelled, case, np.packbits(outlines[case])), values=None)
        for case in dataset.cases
        if case in outlines
    )
    return replace(dataset, cases=cases, segments=[])


def _outlines(cases: Sequence[Case], extractor: Segmenter | None) -> list[np.ndarray | None]:
    read = [case.read() for case in cases]
    volumes = [each.images[0] for each in read if isinstance(each.images[0], Volume)]
    if len(volumes) < len(read):
        raise TrainingError(f"outline is for volumes, and case {cases[0].name} is a 2D image")
    known = [
        _stripped(case, volume) if labelled.outline is None else labelled.outline
        for case, labelled, volume in zip(cases, read, volumes, strict=True)
    ]
    if not extractor or all(outline is not None for outline in known):
        return known
    found = [extractor.segment(volume).masks[0] for volume in volumes]
    voted = []
    for labelled, volume in zip(read, volumes, strict=True):
        votes = [
            mask
            for mask, other in zip(found, volumes, strict=True)
            if not difference(volume, other)
        ]
        voted.append((np.mean(votes, axis=0) >= 0.5) | labelled.labels.any(axis=0))
    return [own if own is not None else vote for own, vote in zip(known, voted, strict=True)]


def _stripped(case: Case, volume: Volume) -> np.ndarray | None:
    """Return the mask of all that a stripped volume shows, unless it is more than an organ."""
    shown = (volume.voxels > volume.voxels.min()).any(axis=0)
    return shown if case.stripped and shown.mean() < 0.9 else None


def _relabelled(case: Case, bits: np.ndarray) -> Labelled:
    labelled = case.read()
    shape = labelled.labels.shape[1:]
    return replace(labelled, labels=np.unpackbits(bits, count=np.prod(shape)).reshape(1, *shape))
