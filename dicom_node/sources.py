"""Reading again the frames that a job was planned from."""

from collections.abc import Sequence
from pathlib import Path

from dicom_node.planning.order import SourceFrame
from dicom_node.reader.errors import UnreadableError
from dicom_node.reader.frame import Frame, frames_of
from dicom_node.reader.instance import read_instance


def read_frames(sources: Sequence[SourceFrame], *, root: Path) -> list[Frame]:
    """Read the headers of these frames, each file once."""
    paths = dict.fromkeys(source.path for source in sources)
    files = {path: frames_of(read_instance(root / path)) for path in paths}
    for source in sources:
        own = files[source.path]
        if source.number > len(own) or own[0].instance.sop_uid != source.sop_uid:
            raise UnreadableError("a source image has changed since the job was planned")
    return [files[source.path][source.number - 1] for source in sources]
