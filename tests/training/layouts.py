"""Small synthetic data sets in each layout: a bright ball with a brighter core, in noise."""

import json

import highdicom as hd
import numpy as np
import PIL.Image
import SimpleITK as sitk
from pydicom import Dataset, FileMetaDataset
from pydicom.sr.codedict import codes
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid

SHAPE = (16, 24, 20)
SPACING = (3.0, 2.0, 2.0)  # (z, y, x)
CASES = 4

TINY = """
[architecture]
widths = [8, 8]
prior = { widths = [4, 4], side = 8 }
[training]
steps = 40
batch = 2
learning_rate = 0.03
patch = %s
[pretraining]
steps = 3
"""


def tiny_recipe(folder, dimensions):
    path = folder / "tiny.toml"
    path.write_text(TINY % ([16] * dimensions))
    return path


def phantom(seed, shape=SHAPE):
    """int16 values, and uint8 labels: 1 for the ball and 2 for its core."""
    rng = np.random.default_rng(seed)
    centre = np.array(shape) * rng.uniform(0.35, 0.65, len(shape))
    distance = np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) - centre, axis=-1)
    labels = np.digitize(distance, [0.35 * min(shape), 0.22 * min(shape)]).astype(np.uint8)
    return (50 + 70 * labels + rng.normal(0, 4, shape)).astype(np.int16), labels


def write_volume(path, array):
    """(z, y, x), or (channels, z, y, x) as one 4D file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    images = [sitk.GetImageFromArray(part) for part in array.reshape(-1, *array.shape[-3:])]
    for image in images:
        image.SetSpacing(SPACING[::-1])
    sitk.WriteImage(images[0] if array.ndim == 3 else sitk.JoinSeries(images), path)


def write_picture(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(array.astype(np.uint8)).save(path)


def pictures(folder, first_seed=0):
    for seed in range(first_seed, first_seed + CASES):
        image, labels = phantom(seed, (40, 48))
        write_picture(folder / f"images/case{seed}.jpg", np.dstack([image] * 3))
        write_picture(folder / f"labels/case{seed}.png", 255 * (labels > 0))
    return folder


def brats(folder, sequences=("t1ce", "flair")):
    for seed in range(CASES):
        image, labels = phantom(seed)
        for gain, sequence in enumerate(sequences, start=1):
            write_volume(folder / f"c{seed}/c{seed}_{sequence}.nii.gz", gain * image)
        write_volume(folder / f"c{seed}/c{seed}_seg.nii.gz", 2 * labels)
    return folder


def decathlon(folder):
    for seed in range(CASES):
        image, labels = phantom(seed)
        write_volume(folder / f"imagesTr/ball_{seed}.nii.gz", np.stack([image, 2 * image]))
        write_volume(folder / f"labelsTr/ball_{seed}.nii.gz", labels)
    (folder / "imagesTr/._ball_0.nii.gz").write_text("left by macOS, as in the real archives")
    labels = {"0": "background", "1": "shell", "2": "core"}
    description = {"modality": {"0": "T2", "1": "ADC"}, "labels": labels}
    (folder / "dataset.json").write_text(json.dumps(description))
    return folder


def nnunet(folder, channel="MRI"):
    for seed in range(CASES):
        image, labels = phantom(seed)
        write_volume(folder / f"imagesTr/ball_{seed}_0000.nrrd", image)
        write_volume(folder / f"labelsTr/ball_{seed}.nrrd", labels)
    labels = {"background": 0, "ball": [1, 2], "core": 2}
    description = {"channel_names": {"0": channel}, "labels": labels, "file_ending": ".nrrd"}
    (folder / "dataset.json").write_text(json.dumps(description))
    return folder


def dicom(folder):
    for seed in range(CASES):
        image, labels = phantom(seed)
        series = write_series(folder / f"p{seed}", image)
        write_seg(folder / f"p{seed}/seg", series, {"ball": labels > 0, "core": labels == 2})
    return folder


def write_series(folder, voxels, **attributes):
    """A classic axial MR series, whose files are not in slice order."""
    folder.mkdir(parents=True)
    shared = {
        **{f"{name}UID": generate_uid() for name in ("StudyInstance", "SeriesInstance")},
        **dict.fromkeys(["PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID"], ""),
        "FrameOfReferenceUID": generate_uid(),
        "SOPClassUID": MRImageStorage,
        "Modality": "MR",
        "ImageType": ["ORIGINAL", "PRIMARY", "M"],
        "PatientName": "Phantom^Ball",
        "PatientID": folder.name,
        "StudyDate": "20200101",
        "StudyTime": "120000",
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "PixelSpacing": list(SPACING[1:]),
        "SliceThickness": SPACING[0],
    } | attributes
    series = []
    for index, frame in enumerate(voxels):
        image = Dataset()
        image.file_meta = FileMetaDataset()
        image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        image.update(shared | {"ImagePositionPatient": [0, 0, index * SPACING[0]]})
        image.set_pixel_data(frame, "MONOCHROME2", 16)
        image.save_as(folder / image.SOPInstanceUID, enforce_file_format=True)
        series.append(image)
    return series


def write_seg(path, series, masks, *, date="20200102", kind="BINARY"):
    tissue = codes.SCT.Tissue
    seg = hd.seg.Segmentation(
        series,
        np.stack(list(masks.values()), axis=-1),
        kind,
        [
            hd.seg.SegmentDescription(number, label, tissue, codes.SCT.Neoplasm, "MANUAL")
            for number, label in enumerate(masks, start=1)
        ],
        series_instance_uid=generate_uid(),
        series_number=2,
        sop_instance_uid=generate_uid(),
        instance_number=1,
        manufacturer="Tests",
        manufacturer_model_name="Tests",
        software_versions="1",
        device_serial_number="1",
    )
    seg.ContentDate = date
    seg.save_as(path)
