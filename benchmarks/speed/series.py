"""Series of classic MR slices with a real scanner's header, each time under new UIDs."""

import os
import shutil
from io import BytesIO
from pathlib import Path

import numpy as np
from pydicom import dcmread, uid

from kit.imaging import scanner_files

NUMBER = "1928374650"  # stands for the slice's number: pydicom is slow to write each header anew


def mr_series(voxels: np.ndarray, folder: Path) -> list[Path]:
    """`voxels` are (slices, rows, columns), axial, 1 mm apart. They replace what `folder` held."""
    header = _header(*voxels.shape)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    files = [folder / f"{number:010}" for number in range(1, len(voxels) + 1)]
    for file, pixels in zip(files, voxels, strict=True):
        own = header.replace(NUMBER.encode(), file.name.encode())
        file.write_bytes(own + pixels.astype("<u2").tobytes())
    os.sync()  # or the next to flush a file would pay for these
    return files


def noise(slices: int, side: int) -> np.ndarray:
    pixels = np.random.default_rng(0).integers(0, 1000, (side, side), np.uint16)
    return np.broadcast_to(pixels, (slices, side, side))


def _header(slices: int, rows: int, columns: int) -> bytes:
    """All of a file but the value of its pixel data."""
    image = dcmread(scanner_files("mr-philips-t1-3d")[0])
    image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    image.set_pixel_data(np.zeros((rows, columns), np.uint16), "MONOCHROME2", 16)
    image.SeriesInstanceUID = uid.generate_uid(prefix=None)
    image.ContrastBolusAgent = "Gadovist"
    image.ImageOrientationPatient, image.PixelSpacing = [1, 0, 0, 0, 1, 0], [1, 1]
    image.private_block(0x2001, "Philips Imaging DD 001")[0x18].value = slices
    image.SOPInstanceUID = f"{image.SeriesInstanceUID}.1{NUMBER}"
    image.InstanceNumber, image.ImagePositionPatient = NUMBER, ["0", "0", NUMBER]
    image.save_as(file := BytesIO(), enforce_file_format=True)
    return file.getvalue()[: -len(image.PixelData)]
