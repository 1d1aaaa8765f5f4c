"""An order's files as the photograph or volume that a model reads."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from dicom_node.headers.files import UnreadableError
from dicom_node.headers.frame import Frame, frames_of
from dicom_node.headers.instance import read_instance
from dicom_node.pixels import values
from dicom_node.pixels.decode import stored_frames
from dicom_node.planning.order import JobError, SourceFrame
from dicom_node.planning.splitting import grouped
from segmentation.volume import Volume


def read_frames(sources: Sequence[SourceFrame], *, root: Path) -> list[Frame]:
    """The headers of these frames, each file read once."""
    with _as_job_error():
        paths = dict.fromkeys(source.path for source in sources)
        files = {path: frames_of(read_instance(root / path)) for path in paths}
    for source in sources:
        own = files[source.path]
        if source.number > len(own) or own[0].instance.sop_uid != source.sop_uid:
            raise JobError("a source image has changed since the job was planned")
    return [files[source.path][source.number - 1] for source in sources]


def load_photograph(frame: Frame) -> np.ndarray:
    """(rows, columns, 1 or 3 samples), uint8 or float32."""
    with _as_job_error():
        (stored,) = stored_frames(frame.instance, [frame.index])
    return values.photograph(stored, frame)


def load_volume(frames: Sequence[Frame]) -> Volume:
    """One channel, with the frames in the order given."""
    planes = [frame.plane for frame in frames if frame.plane]
    shapes = {frame.instance.frame_shape[:2] for frame in frames}
    if len(planes) < len(frames) or len(shapes) > 1:
        raise JobError("the source images no longer form a volume")
    voxels = np.empty((len(frames), *shapes.pop()), np.float32)
    with _as_job_error():
        for instance, places in grouped(range(len(frames)), lambda at: frames[at].instance).items():
            decoded = stored_frames(instance, [frames[at].index for at in places])
            for at, stored in zip(places, decoded, strict=True):
                voxels[at] = values.real_values(stored, frames[at])
    values.settle(voxels, inverted=values.is_inverted(frames[0]))
    origins = np.array([plane.position for plane in planes])
    steps = np.array([planes[0].row_step, planes[0].column_step])
    return Volume(voxels[None], origins, *steps)


@contextmanager
def _as_job_error() -> Iterator[None]:
    try:
        yield
    except UnreadableError as error:
        raise JobError(str(error)) from error
