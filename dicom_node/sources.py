"""Reading and decoding the stacks that a job was planned from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dicom_node.planning.outcome import JobError
from dicom_node.planning.spec import Source, SourceFrame
from dicom_node.reader.errors import UnreadableError
from dicom_node.reader.frame import Frame, frames_of
from dicom_node.reader.instance import read_instance
from dicom_node.reader.load import load_image
from segmentation.segmenter import Image


@dataclass(frozen=True, eq=False)
class LoadedSource:
    """A source with its frames' headers, and the photograph or volume that they form."""

    source: Source
    frames: Sequence[Frame]
    image: Image


def load_sources(
    sources: Sequence[Source], *, root: Path
) -> tuple[list[LoadedSource], dict[str, str]]:
    """Return the sources that can be read, and by key the reason for each that can't.

    Raises JobError if none can be read.
    """
    loaded, unreadable = [], {}
    for source in sources:
        try:
            frames = read_frames(source.frames, root=root)
            loaded.append(LoadedSource(source, frames, load_image(frames)))
        except UnreadableError as error:
            unreadable[source.key] = str(error)
    if not loaded:
        raise JobError(next(iter(unreadable.values())))
    return loaded, unreadable


def read_frames(sources: Sequence[SourceFrame], *, root: Path) -> list[Frame]:
    """Read the headers of these frames, each file once."""
    if not sources:
        raise UnreadableError("the node has deleted or lost its images; send them again")
    paths = dict.fromkeys(source.path for source in sources)
    files = {path: frames_of(read_instance(root / path)) for path in paths}
    for source in sources:
        own = files[source.path]
        if source.number > len(own) or own[0].instance.sop_uid != source.sop_uid:
            raise UnreadableError("a source image has changed since the job was planned")
    return [files[source.path][source.number - 1] for source in sources]
