"""From three samples a pixel to RGB.

Programs that convert an image often leave its Photometric Interpretation or Planar Configuration
as it was. The header is therefore believed unless the pixels plainly contradict it.
"""

from io import BytesIO

import numpy as np
from PIL.JpegImagePlugin import JpegImageFile
from pydicom.pixels import convert_color_space

from dicom_node.reader.errors import UnreadableError

SAMPLED_ROWS, SAMPLED_VALUES = 64, 200_000
PLANAR_LIKENESS = 0.9
YCBCR_TO_RGB = np.array([[1, 1, 1], [0, -0.344, 1.772], [1.402, -0.714, 0]])
GAMUT_MARGIN = 24  # levels, for lossy compression's overshoot
IMPOSSIBLE_SHARE = 0.1  # of pixels; subsampling leaves some along the edges of strong colours
CHROMA_DETAIL = 0.75  # at most, as a share of the luminance's


def from_jpeg(frame: bytes, photometric: str) -> np.ndarray:
    """RGB, converted by libjpeg-turbo as it decodes, several times faster than by pydicom.

    Headers often say RGB of a camera's ordinary YCbCr file, so they are believed only where the
    frame gives no sign of its own: a marker, components named R, G and B, or subsampling.
    """
    image = JpegImageFile(BytesIO(frame))
    names, across, down, _ = zip(*image.layer, strict=True)
    marked = image.info.keys() & {"jfif", "exif", "adobe_transform"} or bytes(names) == b"RGB"
    if photometric == "RGB" and not marked and len({*across, *down}) == 1:
        image.draft("YCbCr", None)  # that is, convert nothing
    return np.asarray(image)


def as_rgb(pixels: np.ndarray, photometric: str, *, is_likely_rgb: bool = False) -> np.ndarray:
    """Convert (rows, columns, 3) samples, which were not stored subsampled.

    Three quarters of all triples of samples are no colour at all in YCbCr. Where the header is
    known to be stale, YCbCr must also show in a chroma that is smoother than the luminance.
    """
    if not photometric.startswith("YBR") or photometric in ("YBR_ICT", "YBR_RCT"):
        return pixels  # JPEG 2000's decoder undoes those two
    if pixels.dtype != np.uint8:
        raise UnreadableError(f"the image is in {photometric}, which is read only at 8 bits")
    sample = pixels[:: len(pixels) // SAMPLED_ROWS + 1].astype(np.float32)
    rgb = (sample[sample.any(axis=-1)] - (0, 128, 128)) @ YCBCR_TO_RGB  # zeros may be a redaction
    is_impossible = (np.abs(rgb - 127.5) > 127.5 + GAMUT_MARGIN).any(axis=-1)
    if is_impossible.sum() >= IMPOSSIBLE_SHARE * len(rgb):
        return pixels
    luminance, *chroma = np.abs(np.diff(sample, axis=1)).sum(axis=(0, 1))
    is_smooth = photometric.startswith("YBR_FULL") and max(chroma) <= CHROMA_DETAIL * luminance
    if is_smooth or (photometric == "YBR_FULL" and not is_likely_rgb):
        return convert_color_space(pixels, "YBR_FULL", "RGB")
    if is_likely_rgb:
        return pixels
    raise UnreadableError(
        f"the colours can't be told: the header says {photometric}, "
        "but the pixels may as well be RGB or YBR_FULL"
    )


def arranged(pixels: np.ndarray, *, said_to_be_planar: bool) -> np.ndarray:
    """An uncompressed frame that was read pixel by pixel, as it was meant to be read."""
    rows, columns, _ = pixels.shape
    if _is_planar(pixels.ravel(), columns, said=said_to_be_planar):
        return pixels.reshape(3, rows, columns).transpose(1, 2, 0)
    return pixels


def _is_planar(samples: np.ndarray, columns: int, *, said: bool) -> bool:
    """A sample is most like those beside and below it, which are 3 times further off by pixel."""
    picks = np.arange(0, len(samples) - 3 * columns, len(samples) // SAMPLED_VALUES * 3 + 1)
    here = samples[picks].astype(np.float32)
    beside, beside_3, below, below_3 = (
        np.abs(samples[picks + step] - here).sum() for step in (1, 3, columns, 3 * columns)
    )
    if said:
        return not 2 * below_3 < below
    is_grey = np.array_equal(samples[picks // 3 * 3], samples[picks // 3 * 3 + 1])
    is_nearer = beside < PLANAR_LIKENESS * beside_3 and below < PLANAR_LIKENESS * below_3
    return bool(is_nearer) and not is_grey
