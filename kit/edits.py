"""SEGs as people's editors save them."""

from copy import deepcopy

import highdicom as hd
import numpy as np
from pydicom import uid
from pydicom.pixels import pack_bits
from pydicom.sr.codedict import codes

from kit.imaging import seg_masks


def halved(masks):
    """Of (..., rows, columns), every other row."""
    return masks & (np.arange(masks.shape[-2]) % 2 == 0)[:, None]


def dice(first, second):
    return 200 * (first & second).sum() / (first.sum() + second.sum())


def edited(seg, masks):
    """A copy of the node's SEG with other masks and new UIDs. All else is as the node wrote it."""
    copy = deepcopy(seg)
    copy.PixelData = pack_bits(masks.ravel().astype(np.uint8))
    copy.SeriesInstanceUID, copy.SOPInstanceUID = uid.generate_uid(), uid.generate_uid()
    copy.file_meta.MediaStorageSOPInstanceUID = copy.SOPInstanceUID
    return copy


def masks_on(seg, series):
    """By label, bool (frames, rows, columns) of the node's SEG, in the order of `series`."""
    frames = seg.PerFrameFunctionalGroupsSequence[: len(series)]
    named = [f.DerivationImageSequence[0].SourceImageSequence[0][0x00081155].value for f in frames]
    order = [named.index(image.SOPInstanceUID) for image in series]
    labels = (segment.TrackingID for segment in seg.SegmentSequence)
    return dict(zip(labels, seg_masks(seg)[:, order], strict=True))


def drawn(series, masks, *, algorithm="MANUAL", **attributes):
    """A SEG that highdicom makes of masks by their labels, with nothing of the node's in it."""
    sources = deepcopy(series)
    for image in sources:
        blank = ("PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyTime")
        image.update({keyword: image.get(keyword, "") for keyword in blank})
    name = hd.AlgorithmIdentificationSequence("Other", codes.DCM.ArtificialIntelligence, "1")
    tissue, by = codes.SCT.Tissue, None if algorithm == "MANUAL" else name
    segments = [
        hd.seg.SegmentDescription(number, label, tissue, tissue, algorithm, by)
        for number, label in enumerate(masks, 1)
    ]
    pixels = np.stack(list(masks.values()), axis=-1)
    names = hd.UID(), 2, hd.UID(), 1, "Editor", "E", "1", "1"
    seg = hd.seg.Segmentation(sources, pixels, "BINARY", segments, *names)
    seg.update(attributes)
    return seg
