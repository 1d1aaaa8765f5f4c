"""Synthetic DICOM images: an asymmetric phantom stored in any geometry, and photographs.

Builders return data sets; `save` writes them. Keyword arguments set attributes, and None
removes one.
"""

import warnings
from copy import deepcopy
from dataclasses import dataclass
from io import BytesIO

import numpy as np
from PIL import Image
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate
from pydicom.valuerep import format_number_as_ds

AXIAL = ((1, 0, 0), (0, 1, 0))
CORONAL = ((1, 0, 0), (0, 0, -1))
SAGITTAL = ((0, 1, 0), (0, 0, -1))
BLOBS = (((12, -8, 6), 13), ((-14, 10, -12), 8))  # centres in LPS, and radii, in mm


def phantom(points):
    """Brightness at (..., 3) points: 0 in air, 200 in a ball, and up to 1000 in two blobs.

    Half of the range, 500, is reached exactly on the blobs' surfaces.
    """
    body = np.clip(34 - np.linalg.norm(points, axis=-1), 0, 4) * 50
    return np.maximum(body, np.clip(500 + 100 * depth_in_blobs(points), 0, 1000))


def depth_in_blobs(points):
    """Millimetres inside the nearest blob; negative outside."""
    return np.max([r - np.linalg.norm(points - np.array(c), axis=-1) for c, r in BLOBS], axis=0)


@dataclass(frozen=True)
class Geometry:
    """Slices centred on the origin, at `heights` along the normal and slid `tilt` mm per mm."""

    axes: tuple = AXIAL
    spacing: tuple = (2.0, 2.0)
    shape: tuple = (40, 40)
    heights: tuple = tuple(range(-36, 37, 3))
    tilt: float = 0

    @property
    def origins(self):
        along, down = np.array(self.axes, float)
        corner = -(np.array(self.shape) - 1) / 2 * self.spacing @ [down, along]
        return corner + np.outer(self.heights, np.cross(along, down) + self.tilt * down)

    @property
    def points(self):
        offsets = np.moveaxis(np.indices(self.shape), 0, -1) * self.spacing
        return self.origins[:, None, None] + offsets @ np.array(self.axes, float)[::-1]


def item(**attributes):
    return changed(Dataset(), **attributes)


def changed(dataset, **attributes):
    with warnings.catch_warnings(action="ignore"):
        for keyword, value in attributes.items():
            if value is None:
                dataset.pop(keyword, None)
            else:
                setattr(dataset, keyword, value)
    return dataset


def image(sop_class, pixels, **attributes):
    """An uncompressed image of `pixels`: (rows, columns) or (rows, columns, 3)."""
    dataset = item(
        SOPClassUID=sop_class,
        SOPInstanceUID=uid.generate_uid(),
        SeriesInstanceUID=uid.generate_uid(),
        StudyInstanceUID="1.2.826.0.1.3680043.8.498.1",
        PatientName="Phantom^Test",
        PatientID="PHANTOM-1",
        StudyDate="20240102",
        StudyTime="030405",
        SeriesNumber=3,
        InstanceNumber=1,
    )
    dataset.file_meta = FileMetaDataset()
    colours = "RGB" if pixels.ndim == 3 else "MONOCHROME2"
    dataset.set_pixel_data(pixels, colours, 8 * pixels.itemsize, generate_instance_uid=False)
    return changed(dataset, **attributes)


def slices(geometry=Geometry(), *, field=phantom, **attributes):
    """A classic MR series, in the order of the geometry's heights."""
    shared = {
        "Modality": "MR",
        "ImageType": ["ORIGINAL", "PRIMARY", "M", "ND"],
        "SeriesDescription": "T1 phantom",
        "SeriesInstanceUID": uid.generate_uid(),
        "FrameOfReferenceUID": "1.2.826.0.1.3680043.8.498.2",
        "ImageOrientationPatient": _decimals(np.ravel(geometry.axes)),
        "PixelSpacing": _decimals(geometry.spacing),
        "SliceThickness": 2,
    }
    voxels = field(geometry.points).round().astype(np.uint16)
    return [
        image(
            uid.MRImageStorage,
            pixels,
            **shared | {"InstanceNumber": n, "ImagePositionPatient": _decimals(at)} | attributes,
        )
        for n, (pixels, at) in enumerate(zip(voxels, geometry.origins, strict=True), 1)
    ]


def enhanced(classic, **attributes):
    """One Enhanced MR object of these slices, with everything per frame, as Philips writes it."""
    dataset = changed(
        deepcopy(classic[0]),
        SOPClassUID=uid.EnhancedMRImageStorage,
        SOPInstanceUID=uid.generate_uid(),
        NumberOfFrames=len(classic),
        PixelData=b"".join(each.PixelData for each in classic),
        SharedFunctionalGroupsSequence=[Dataset()],
        PerFrameFunctionalGroupsSequence=[_groups(each) for each in classic],
    )
    moved = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "EchoTime")
    return changed(dataset, **dict.fromkeys(moved) | attributes)


def spotted(rows=96, columns=120):
    """A grey photograph with one bright spot towards its top right: (pixels, the spot)."""
    y, x = np.indices((rows, columns))
    spot = np.hypot(y - 0.3 * rows, x - 0.7 * columns) < 0.15 * rows
    return np.where(spot[..., None], (250, 220, 190), (90, 50, 30)).astype(np.uint8), spot


def photograph(pixels=None, *, sop_class=uid.OphthalmicPhotography8BitImageStorage, **attributes):
    defaults = {"Modality": "OP", "ImageType": ["ORIGINAL", "PRIMARY"], "NumberOfFrames": 1}
    return image(sop_class, spotted()[0] if pixels is None else pixels, **defaults | attributes)


def as_jpeg(dataset):
    stream = BytesIO()
    Image.fromarray(dataset.pixel_array).save(stream, "JPEG", quality=95, subsampling="4:2:2")
    dataset.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
    dataset.PixelData = encapsulate([stream.getvalue()])
    dataset["PixelData"].VR, dataset["PixelData"].is_undefined_length = "OB", True
    return changed(dataset, PhotometricInterpretation="YBR_FULL_422")


def save(datasets, folder):
    """Write the data sets, named so that they sort after those already there."""
    folder.mkdir(parents=True, exist_ok=True)
    start = len(list(folder.iterdir()))
    paths = [folder / f"{start + index:05}" for index in range(len(datasets))]
    with warnings.catch_warnings(action="ignore"):
        for dataset, path in zip(datasets, paths, strict=True):
            dataset.save_as(path, enforce_file_format=True)
    return paths


def _groups(classic):
    return item(
        PlanePositionSequence=[item(ImagePositionPatient=classic.ImagePositionPatient)],
        PlaneOrientationSequence=[item(ImageOrientationPatient=classic.ImageOrientationPatient)],
        PixelMeasuresSequence=[item(PixelSpacing=classic.PixelSpacing, SliceThickness=2)],
        MRImageFrameTypeSequence=[item(FrameType=classic.ImageType)],
        MREchoSequence=[item(EffectiveEchoTime=float(classic.get("EchoTime", 10)))],
        PixelValueTransformationSequence=[item(RescaleSlope=classic.get("RescaleSlope", 1))],
        FrameContentSequence=[item(TemporalPositionIndex=classic.get("TemporalPositionIndex", 1))],
    )


def _decimals(values):
    return [format_number_as_ds(float(value)) for value in values]
