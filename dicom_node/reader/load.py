"""Frames as the photograph or volume that a model reads."""

from collections.abc import Sequence

import numpy as np

from dicom_node.reader import values
from dicom_node.reader.errors import UnreadableError
from dicom_node.reader.frame import Frame
from dicom_node.reader.pixels import stored_frames
from dicom_node.reader.splitting import grouped
from segmentation.volume import Volume


def load_image(frames: Sequence[Frame]) -> np.ndarray | Volume:
    """Decode the frames of a stack: one as a photograph, and several as a volume."""
    return load_volume(frames) if len(frames) > 1 else load_photograph(frames[0])


def load_photograph(frame: Frame) -> np.ndarray:
    """Decode a frame as (rows, columns, 1 or 3 samples), in uint8 or float32."""
    (stored,) = stored_frames(frame.instance, [frame.index])
    return values.photograph(stored, frame)


def load_volume(frames: Sequence[Frame]) -> Volume:
    """Decode a volume of one channel, with the frames in the order given."""
    planes = [frame.plane for frame in frames if frame.plane]
    shapes = {frame.instance.frame_shape[:2] for frame in frames}
    if len(planes) < len(frames) or len(shapes) > 1:
        raise UnreadableError("the images do not form a volume")
    voxels = np.empty((len(frames), *shapes.pop()), np.float32)
    for instance, places in grouped(range(len(frames)), lambda at: frames[at].instance).items():
        decoded = stored_frames(instance, [frames[at].index for at in places])
        for at, stored in zip(places, decoded, strict=True):
            voxels[at] = values.real_values(stored, frames[at])
    values.settle(voxels, inverted=values.is_inverted(frames[0]))
    origins = np.array([plane.position for plane in planes])
    steps = np.array([planes[0].row_step, planes[0].column_step])
    return Volume(voxels[None], origins, *steps)
