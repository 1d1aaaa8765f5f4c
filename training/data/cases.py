"""One case of a data set: its images, which it loads when asked, and its labels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from segmentation.manifest import Segment
from segmentation.segmenter import Image
from segmentation.volume import Volume
from training.errors import TrainingError

WITHOUT_CONTRAST = {"t1", "t1w", "t2", "t2w", "flair"}


@dataclass(frozen=True)
class Labelled:
    """A case's images, each of one channel or more, and its labels.

    Attributes:
        labels: Integers, (layers, *space). A label map is one layer, and segments that overlap
            each have their own.
        reference: The number of the channel on whose grid the labels lie.
        outline: bool (*space), the organ, where the case comes with one.
    """

    images: tuple[Image, ...]
    labels: np.ndarray
    reference: int = 0
    outline: np.ndarray | None = None

    @property
    def channels(self) -> list[Image]:
        """An image for each channel."""
        return [_holding(image, plane[None]) for image in self.images for plane in planes(image)]

    @property
    def is_on_one_grid(self) -> bool:
        return not any(difference(self.images[0], other) for other in self.images[1:])

    @property
    def image(self) -> Image:
        """All the channels as one image. Raises ValueError if they are on different grids."""
        first, *others = self.images
        for other in others:
            if problem := difference(first, other):
                raise ValueError(f"its channels don't match: {problem}")
        return _holding(first, np.concatenate(list(map(planes, self.images)))) if others else first

    def with_channels(self, numbers: Sequence[int]) -> "Labelled":
        """Raises ValueError if none of these channels lies where the labels do."""
        every = self.channels
        images = tuple(every[number] for number in numbers)
        for place, image in enumerate(images):
            if not difference(every[self.reference], image):
                return replace(self, images=images, reference=place)
        if self.labels.any():
            raise ValueError("its labels lie on the grid of another channel")
        return unmarked(images)


@dataclass(frozen=True, eq=False)
class Case:
    """One image or study. Cases of one ``patient`` never go to both training and validation.

    Attributes:
        channels: The names of its channels, in lower case, where they have names.
        study: The name of the case that it is one channel of, if that was unstacked.
        values: For a partly labelled case, the label values of each segment that is marked.
        repeats: How many times it comes up in each round of training.
        stripped: False if its volumes are known to show more than the organ.
        is_approved: Whether its labels are a model's own result, which a reviewer released.
    """

    name: str
    patient: str
    read: Callable[[], Labelled]
    channels: tuple[str, ...] = ()
    study: str | None = None
    values: Mapping[str, Sequence[int]] | None = None
    repeats: int = 1
    stripped: bool = True
    is_approved: bool = False

    def is_labelled(self, segment: Segment) -> bool:
        return self.values is None or segment.label in self.values

    def shows(self, segment: Segment) -> bool:
        """Whether the case can show a segment.

        It can't if the segment needs contrast, and none of its sequences has any.
        """
        plain = self.channels and WITHOUT_CONTRAST.issuperset(self.channels)
        return not (segment.needs_contrast and plain)

    def scored(self, segments: Sequence[Segment]) -> list[bool]:
        """For each segment, whether the case both shows and labels it."""
        return [self.shows(segment) and self.is_labelled(segment) for segment in segments]

    def masks(self, labelled: Labelled, segments: Sequence[Segment]) -> np.ndarray:
        """bool (segments, *space), from what ``read`` gave. Unlabelled segments are empty."""
        masks = np.zeros((len(segments), *labelled.labels.shape[1:]), bool)
        for mask, segment in zip(masks, segments, strict=True):
            if self.is_labelled(segment):
                values = segment.values if self.values is None else self.values[segment.label]
                marked = [labelled.labels == value for value in values] or [labelled.labels != 0]
                mask[:] = np.any(marked, axis=(0, 1))
        return masks

    def with_channels(self, names: Sequence[str]) -> "Case":
        """The case with those of these channels that it has, in this order."""
        kept = tuple(name for name in names if name in self.channels)

        def read() -> Labelled:
            try:
                return self.read().with_channels(list(map(self.channels.index, kept)))
            except ValueError as error:
                raise TrainingError(f"case {self.name}: {error}") from error

        return self if kept == self.channels else replace(self, read=read, channels=kept)


def unmarked(images: tuple[Image, ...]) -> Labelled:
    """Images in which nothing is labelled."""
    return Labelled(images, np.zeros((1, *planes(images[0]).shape[1:]), np.uint8))


def planes(image: Image) -> np.ndarray:
    """Return an image's values, of shape (channels, *space)."""
    return image.voxels if isinstance(image, Volume) else np.moveaxis(image, -1, 0)


def difference(image: Image, other: Image) -> str | None:
    """How the other's grid differs from the image's, if it does."""
    size, other_size = ("×".join(map(str, planes(i).shape[:0:-1])) for i in (image, other))
    if size != other_size:
        return f"it is {other_size}, not {size}"
    if isinstance(image, Volume) and isinstance(other, Volume):
        apart = np.linalg.norm(_corners(image) - _corners(other), axis=-1).max()
        if apart > 0.5 * np.linalg.norm(image.column_step):
            return f"its spacing, origin or direction puts it up to {apart:.1f} mm away"
    return None


def _corners(volume: Volume) -> np.ndarray:
    rows, columns = volume.voxels.shape[2:]
    ends = volume.origins[[0, -1]]
    return np.stack([ends, ends + rows * volume.row_step, ends + columns * volume.column_step])


def _holding(image: Image, channels: np.ndarray) -> Image:
    return image.holding(channels) if isinstance(image, Volume) else np.moveaxis(channels, 0, -1)
