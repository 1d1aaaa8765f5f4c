"""Public brain volumes as the classic MR series that a PACS sends, and their SEGs read back."""

from dataclasses import replace

import cv2
import numpy as np
import scipy.linalg
import scipy.ndimage
from scipy.spatial.transform import Rotation

from dicom_node.reader.instance import read_instance
from dicom_node.reader.load import load_volume
from dicom_node.reader.splitting import stacks_of
from kit.phantoms import Geometry, changed, slices
from segmentation.resampling import placed, resampled
from segmentation.volume import Volume
from training.data.brats import read_brats

HEADERS = {
    "t1": {"SeriesDescription": "T1"},
    "t1ce": {"SeriesDescription": "T1 post", "ContrastBolusAgent": "Gadobutrol"},
    "t2": {"SeriesDescription": "T2"},
    "flair": {"SeriesDescription": "FLAIR"},
}
VOLUNTEERS = ("mr-philips-t1-3d", "mr-siemens-t1-sag")


def brats_cases(folder):
    """For each case: its name, a volume by sequence, and bool (3, *space) masks of the regions."""
    dataset = read_brats(folder, folder.name)
    for case in dataset.cases:
        labelled = case.read()
        regions = [np.isin(labelled.labels[0], each["values"]) for each in dataset.segments]
        yield case.name, dict(zip(case.channels, labelled.channels, strict=True)), np.stack(regions)


def as_series(volume: Volume, sequence):
    """With no `sequence`, its header says nothing of what it is."""
    steps = np.stack([volume.row_step, volume.column_step])
    spacing = np.linalg.norm(steps, axis=1)
    axes, shape = (steps / spacing[:, None])[::-1], volume.voxels.shape[2:]
    geometry = Geometry(tuple(axes), tuple(spacing), shape, tuple(volume.heights))
    voxels = volume.voxels[0] * (4000 / volume.voxels.max())
    header = HEADERS.get(sequence, {"SeriesDescription": None}) | {"BodyPartExamined": "BRAIN"}
    series = slices(geometry, field=lambda _: voxels.clip(0), **header)
    return [
        changed(image, ImagePositionPatient=[f"{mm:.4f}" for mm in origin])
        for image, origin in zip(series, volume.origins, strict=True)
    ]


def masks_on(series, seg):
    """bool (segments, frames, rows, columns), each frame on the image that it refers to."""
    places = {image.SOPInstanceUID: place for place, image in enumerate(series)}
    masks = np.zeros((len(seg.SegmentSequence), len(series), seg.Rows, seg.Columns), bool)
    for groups, pixels in zip(seg.PerFrameFunctionalGroupsSequence, seg.pixel_array, strict=True):
        number = groups.SegmentIdentificationSequence[0].ReferencedSegmentNumber
        source = groups.DerivationImageSequence[0].SourceImageSequence[0]
        masks[number - 1, places[source.ReferencedSOPInstanceUID]] = pixels
    return masks


def scanned(paths):
    """The largest volume in a scanner's files, with its frames in order."""
    stacks = stacks_of(map(read_instance, paths))
    volume = load_volume(max(stacks, key=lambda stack: len(stack.frames)).frames)
    upwards = np.argsort(volume.heights)
    return replace(volume, voxels=volume.voxels[:, upwards], origins=volume.origins[upwards])


def affine_of(volume):
    """(3, 4), from (frame, row, column, 1) to LPS, of a volume with even steps."""
    frame_step = (volume.origins[-1] - volume.origins[0]) / (len(volume.origins) - 1)
    return np.column_stack([frame_step, volume.row_step, volume.column_step, volume.origins[0]])


def resliced(volume, axis, mm=None):
    """With its frames across that axis of the array, and averaged to about `mm` thick."""
    order = [axis, *(other for other in range(3) if other != axis)]
    voxels, affine = (
        volume.voxels.transpose(0, *np.add(order, 1)),
        affine_of(volume)[:, [*order, 3]],
    )
    if mm:
        count = round(voxels.shape[1] * np.linalg.norm(affine[:, 0]) / mm)
        ratio, flat = voxels.shape[1] / count, voxels.reshape(*voxels.shape[:2], -1)
        thick = [
            cv2.resize(each, (each.shape[1], count), interpolation=cv2.INTER_AREA) for each in flat
        ]
        voxels = np.reshape(thick, (-1, count, *voxels.shape[2:]))
        affine[:, 3] += affine[:, 0] * (ratio - 1) / 2
        affine[:, 0] *= ratio
    return Volume.from_affine(voxels, affine)


def movement(centre, rng, mm=5, degrees=4):
    """The 4×4 matrix of a head that turns about `centre` and shifts, by up to that much an axis."""
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", rng.uniform(-degrees, degrees, 3), True).as_matrix()
    matrix[:3, 3] = centre - matrix[:3, :3] @ centre + rng.uniform(-mm, mm, 3)
    return matrix


def as_thick_slices(volumes, rng, mm=5):
    """A study whose first series is axial, and whose others are in other planes and have moved."""
    (first, reference), *others = volumes.items()
    centre = affine_of(reference) @ [*np.divide(reference.voxels.shape[1:], 2), 1]
    turn = rng.integers(3)
    return {first: resliced(reference, 0, mm)} | {
        name: resliced(volume, (turn + number) % 3, mm).moved(movement(centre, rng))
        for number, (name, volume) in enumerate(others)
    }


def part_of(volume, brain, axis, start, stop):
    """The slices across that axis between two shares of the way through the mask `brain`."""
    whole, below = resliced(volume, axis), brain.swapaxes(0, axis).sum((1, 2)).cumsum()
    first, last = np.searchsorted(below, np.multiply([start, stop], below[-1]))
    kept = slice(first, None if stop == 1 else last)
    return replace(whole, voxels=whole.voxels[:, kept], origins=whole.origins[kept])


def moved_into(head, cavity, brain):
    """The brain's channels on the head's voxels, stretched until the first fills the cavity."""

    def moments(volume, mask):
        points = np.insert(np.argwhere(mask)[::7], 3, 1, axis=1) @ affine_of(volume).T
        return points.mean(axis=0), scipy.linalg.sqrtm(np.cov(points.T))

    (there, wide), (here, own) = moments(head, cavity), moments(brain, brain.voxels[0] > 0)
    stretch, affine = wide @ np.linalg.inv(own), affine_of(brain)
    corner, steps = there + stretch @ (affine[:, 3] - here), (stretch @ affine[:, :3]).T
    target = head.voxels.shape[1:], head.origins[0], affine_of(head)[:, :3].T
    return np.stack([resampled(placed(c, corner, steps), *target, outside=0) for c in brain.voxels])


def set_inside(head, cavity, brain):
    """The head with `brain`, an array of its shape, in place of its own; the gaps are dark."""
    own = head.voxels[0]
    level = np.median(own[cavity])
    scaled = brain * (level / np.median(brain[brain > 0]))
    share = scipy.ndimage.binary_erosion(brain > 0)
    around = np.where(cavity, 0.15 * level, own)
    return replace(head, voxels=np.where(share, scaled, np.maximum(scaled, around))[None])


def constant_code(model):
    """Within this `with`, every series gets the mean code of the generator's training images."""
    standardise = model.predictor.network.prior.standardise
    return standardise.register_forward_hook(lambda _module, _given, codes: 0 * codes)
