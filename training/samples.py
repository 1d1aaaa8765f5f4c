"""Cases brought to the model's scale, once, and kept in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from segmentation.manifest import Segment
from segmentation.preprocessing.scan import PreprocessedVolume
from segmentation.preprocessor import PreprocessedImage, Preprocessor
from training.data.cases import Case, Labelled
from training.errors import TrainingError
from training.progress import console, tracked

FOREGROUND_POINTS = 5000


@dataclass(frozen=True)
class Sample:
    """A case's preprocessed image and its labels.

    Attributes:
        targets: uint8 (segments, *space), the share of each pixel covered, 0 to 255.
        labelled: For each segment, whether the labels mark it. If not, its target is empty.
    """

    case: Case
    image: PreprocessedImage
    targets: np.ndarray
    labelled: tuple[bool, ...]

    @property
    def volume(self) -> PreprocessedVolume:
        assert isinstance(self.image, PreprocessedVolume)
        return self.image

    @cached_property
    def foreground_points(self) -> list[np.ndarray]:
        """For each segment that is present, (n, dimensions) places within it."""
        places = (np.flatnonzero(target > target.max() // 2) for target in self.targets)
        some = (found[:: 1 + len(found) // FOREGROUND_POINTS] for found in places if len(found))
        return [np.column_stack(np.unravel_index(found, self.targets.shape[1:])) for found in some]

    def with_pixels(self, pixels: np.ndarray, targets: np.ndarray | None = None) -> "Sample":
        targets = self.targets if targets is None else targets
        return replace(self, image=replace(self.image, pixels=pixels), targets=targets)

    def subset(self, inputs: Sequence[str]) -> "Sample":
        """A study with only these of its inputs."""
        case = replace(self.case, channels=tuple(inputs))
        return replace(self, case=case, image=self.volume.subset(inputs))


def prepare(
    cases: Sequence[Case], preprocessor: Preprocessor, segments: Sequence[Segment]
) -> list[Sample]:
    return [prepared(case, preprocessor, segments) for case in tracked(cases, "Preparing")]


def prepared(case: Case, preprocessor: Preprocessor, segments: Sequence[Segment]) -> Sample:
    """Preprocess a case with the very code that serves the model."""
    labelled = case.read()
    try:
        if len(preprocessor.manifest.inputs) == 1:
            image = preprocessor.single(labelled.image).image
        else:
            case, image = _study(case, labelled, preprocessor)
    except ValueError as error:
        raise TrainingError(f"case {case.name}: {error}") from error
    targets = image.resampled_masks(case.masks(labelled, segments))
    return Sample(case, image, targets, tuple(map(case.is_labelled, segments)))


def _study(
    case: Case, labelled: Labelled, preprocessor: Preprocessor
) -> tuple[Case, PreprocessedImage]:
    """The case with the channels that could be aligned, and those on the grid of its labels."""
    order = sorted(range(len(case.channels)), key=lambda at: at != labelled.reference)
    study = preprocessor.study(
        {case.channels[at]: at for at in order},
        list(map(preprocessor.organ, labelled.channels)),
        aligned=labelled.is_on_one_grid,
    )
    for at, reason in study.left_out.items():
        console.print(f"case {case.name}: the {case.channels[at]} is left out, as {reason}")
    return replace(case, channels=tuple(study.inputs)), study.image
