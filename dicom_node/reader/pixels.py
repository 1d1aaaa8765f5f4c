"""Stored pixel values, from any supported transfer syntax, with sizes checked first."""

from collections.abc import Iterator, Sequence
from io import BytesIO
from math import prod
from typing import Any

import numpy as np
from PIL.JpegImagePlugin import JpegImageFile
from pydicom import uid
from pydicom.datadict import keyword_for_tag
from pydicom.encaps import encapsulate, generate_frames
from pydicom.pixels import get_decoder

from dicom_node.reader.codestream import JPEG_END, jpeg2000_shape, jpeg_shape
from dicom_node.reader.decoding import MALFORMED
from dicom_node.reader.errors import UnreadableError
from dicom_node.reader.files import read_pixel_element
from dicom_node.reader.instance import Instance

# Where pydicom would try a slower plugin first.
PLUGINS = {uid.JPEGBaseline8Bit: "pillow", **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "pyjpegls")}
LOSSY_JPEG = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
Options = dict[str, Any]


def stored_frames(instance: Instance, indices: Sequence[int]) -> Iterator[np.ndarray]:
    """These frames, each (rows, columns) or (rows, columns, 3) in RGB."""
    syntax, options = instance.syntax, _options(instance)
    decoded_bytes = (
        instance.frame_count * prod(instance.frame_shape) * options["bits_allocated"] // 8
    )
    element = read_pixel_element(instance.path, instance.header, pixel_bytes=decoded_bytes)
    options |= {"pixel_keyword": keyword_for_tag(element.tag), "pixel_vr": element.VR or "OW"}
    try:
        decode = _compressed if syntax.is_compressed else _native
        yield from decode(element.value or b"", syntax, indices, options)
    except (*MALFORMED, RuntimeError, SyntaxError) as error:  # the last is Pillow's
        cause = " ".join(str(error).split())[:200]
        raise UnreadableError(f"the pixel data can't be decoded: {cause}") from error


def _options(instance: Instance) -> Options:
    """The Image Pixel module, with the usual value for whatever a careless writer left out."""
    header, (rows, columns, samples) = instance.header, instance.frame_shape
    bits = header.count("BitsAllocated")
    if refusal := instance.excess:
        raise UnreadableError(refusal)
    if not instance.has_pixels or bits not in (1, 8, 16, 32, 64) or samples not in (1, 3):
        raise UnreadableError(
            f"the image has no pixels, or unusable ones: {samples} samples of {bits} bits"
        )
    colours = header.text("PhotometricInterpretation").upper()
    return {
        "rows": rows,
        "columns": columns,
        "samples_per_pixel": samples,
        "number_of_frames": instance.frame_count,
        "allow_excess_frames": False,
        "bits_allocated": bits,
        "bits_stored": header.count("BitsStored") or bits,
        "pixel_representation": header.count("PixelRepresentation"),
        "planar_configuration": header.count("PlanarConfiguration"),
        "photometric_interpretation": colours or ("RGB" if samples == 3 else "MONOCHROME2"),
    }


def _native(
    data: bytes, syntax: uid.UID, indices: Sequence[int], options: Options
) -> Iterator[np.ndarray]:
    decoder = get_decoder(syntax)
    for index in indices:
        yield decoder.as_array(data, index=index, **options)[0]


def _compressed(
    data: bytes, syntax: uid.UID, indices: Sequence[int], options: Options
) -> Iterator[np.ndarray]:
    decoder, announced = get_decoder(syntax), options["number_of_frames"]
    frames = list(generate_frames(data, number_of_frames=announced))
    if len(frames) < announced:
        raise UnreadableError(f"the image holds {len(frames)} of its {announced} frames")
    single: Options = options | {
        "number_of_frames": 1,
        "planar_configuration": 0,  # the codec decides; a header's 1 is left over from before
        "decoding_plugin": PLUGINS.get(syntax, ""),
    }
    is_true_colour = (options["samples_per_pixel"], options["bits_allocated"]) == (3, 8)
    for frame in (frames[index] for index in indices):
        if syntax != uid.RLELossless:
            _check_codestream(frame, syntax, options)
        if syntax in LOSSY_JPEG and is_true_colour:
            yield _colour_jpeg(frame, said_to_be_rgb=options["photometric_interpretation"] == "RGB")
        else:
            yield decoder.as_array(encapsulate([frame]), index=0, **single)[0]


def _colour_jpeg(frame: bytes, *, said_to_be_rgb: bool) -> np.ndarray:
    """RGB, converted by libjpeg-turbo as it decodes, several times faster than by pydicom.

    Headers often say RGB of a camera's ordinary YCbCr file, so they are believed only where the
    frame gives no sign of its own: a marker, components named R, G and B, or subsampling.
    """
    image = JpegImageFile(BytesIO(frame))
    names, across, down, _ = zip(*image.layer, strict=True)
    marked = image.info.keys() & {"jfif", "exif", "adobe"} or bytes(names) == b"RGB"
    if said_to_be_rgb and not marked and len({*across, *down}) == 1:
        image.draft("YCbCr", None)  # that is, convert nothing
    return np.asarray(image)


def _check_codestream(frame: bytes, syntax: uid.UID, options: Options) -> None:
    own = (jpeg2000_shape if syntax in uid.JPEG2000TransferSyntaxes else jpeg_shape)(frame)
    announced = (options["rows"], options["columns"], options["samples_per_pixel"])
    if own is None or frame.rfind(JPEG_END) < 0:
        raise UnreadableError(f"the pixel data is cut short, or is not {syntax.name}")
    if own != announced:
        sizes = ["×".join(map(str, shape)) for shape in (own, announced)]
        raise UnreadableError(f"the compressed frame is {sizes[0]}, but its header says {sizes[1]}")
