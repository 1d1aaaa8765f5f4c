"""Stored pixel values, with sizes checked first.

The pixel data itself tells how it is encoded, as programs that convert a file often forget its
transfer syntax, and a file with no meta header states none.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from math import prod
from typing import Any

import numpy as np
from pydicom import uid
from pydicom.datadict import keyword_for_tag
from pydicom.encaps import encapsulate, generate_fragments, generate_frames
from pydicom.pixels import get_decoder

from dicom_node.reader import colours
from dicom_node.reader.codestream import (
    JPEG_END,
    Codestream,
    codestream_of,
    has_one_scan,
    lacks_end_marker,
    with_whole_spectrum,
)
from dicom_node.reader.decoding import MALFORMED
from dicom_node.reader.errors import UnreadableError
from dicom_node.reader.files import read_pixel_element
from dicom_node.reader.instance import Instance
from dicom_node.reader.parser import UNDEFINED_LENGTH

# Where pydicom would try a slower plugin first.
PLUGINS = {uid.JPEGBaseline8Bit: "pillow", uid.JPEGLSNearLossless: "pyjpegls"}
GE_BIG_ENDIAN_PIXELS = "1.2.840.113619.5.2"
PADDING_BYTES = 1024  # at most; subsampled pixels with more are full ones, cut short
ITEM_TAG = b"\xfe\xff\x00\xe0"
# A JPEG decoder ignores this after a whole scan, and takes it for pixels after any other.
NOISE = b"".join(bytes(range(85, 149)) + bytes([0xFF, 0xD0 + n]) for n in range(8))
Options = dict[str, Any]


def stored_frames(instance: Instance, indices: Sequence[int]) -> Iterator[np.ndarray]:
    """These frames, each (rows, columns) or (rows, columns, 3) in RGB."""
    options = _options(instance)
    size = instance.frame_count * prod(instance.frame_shape) * options["bits_allocated"] // 8
    element = read_pixel_element(instance.path, instance.header, pixel_bytes=size)
    options |= {"pixel_keyword": keyword_for_tag(element.tag), "pixel_vr": element.VR or "OW"}
    data = element.value or b""
    try:
        if element.length == UNDEFINED_LENGTH or _opens_with_an_item(data, instance):
            frames = _split(data, instance.frame_count)
            yield from (_decompressed(frames[index], instance, options) for index in indices)
        else:
            yield from _native(data, instance, indices, options, full_size=size)
    except (*MALFORMED, RuntimeError, SyntaxError) as error:  # the last is Pillow's
        cause = " ".join(str(error).split())[:200]
        raise UnreadableError(f"the pixel data can't be decoded: {cause}") from error


def _opens_with_an_item(data: bytes, instance: Instance) -> bool:
    """Some writers give compressed pixel data a length, as if it were not."""
    return data.startswith(ITEM_TAG) and instance.syntax not in uid.UncompressedTransferSyntaxes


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
    if instance.photometric == "HSV":
        raise UnreadableError("the image is in HSV, a retired colour space")
    return {
        "rows": rows,
        "columns": columns,
        "samples_per_pixel": samples,
        "number_of_frames": instance.frame_count,
        "allow_excess_frames": False,
        "bits_allocated": bits,
        "bits_stored": min(header.count("BitsStored") or bits, bits),
        "pixel_representation": header.count("PixelRepresentation"),
        "planar_configuration": 0,
        "photometric_interpretation": "RGB" if samples == 3 else "MONOCHROME2",  # as stored
    }


def _native(
    data: bytes, instance: Instance, indices: Sequence[int], options: Options, *, full_size: int
) -> Iterator[np.ndarray]:
    header, syntax = instance.header, instance.syntax
    is_big_endian = not header.little_endian or syntax == GE_BIG_ENDIAN_PIXELS
    if syntax.is_private and not is_big_endian:
        raise UnreadableError(f"the pixel data is in the private transfer syntax {syntax}")
    decoder = get_decoder(uid.ExplicitVRBigEndian if is_big_endian else uid.ExplicitVRLittleEndian)
    is_colour, planar = options["samples_per_pixel"] == 3, header.count("PlanarConfiguration") == 1
    is_short = len(data) < min(full_size, full_size * 2 // 3 + PADDING_BYTES)
    is_subsampled = is_colour and instance.photometric == "YBR_FULL_422" and is_short
    shift = _unused_low_bits(data, instance, options, ">" if is_big_endian else "<")
    options = options | {"bits_stored": options["bits_stored"] + shift}
    if is_subsampled:
        options["photometric_interpretation"] = "YBR_FULL_422"  # which pydicom converts
    for index in indices:
        pixels = decoder.as_array(data, index=index, **options)[0]
        pixels = pixels >> shift if shift else pixels
        if is_colour and not is_subsampled:
            pixels = colours.arranged(pixels, said_to_be_planar=planar)
            pixels = colours.as_rgb(pixels, instance.photometric)
        yield pixels


def _unused_low_bits(data: bytes, instance: Instance, options: Options, order: str) -> int:
    """How far High Bit moves the values up in their words, if the words bear that out."""
    top = instance.header.count("HighBit") + 1
    if not options["bits_stored"] < top <= options["bits_allocated"] == 16:
        return 0
    shift = top - options["bits_stored"]
    used = np.bitwise_or.reduce(np.frombuffer(data, f"{order}u2", len(data) // 2))
    return 0 if used % (1 << shift) else shift


def _split(data: bytes, announced: int) -> list[bytes]:
    """The offset table is often wrong, so it is read only where nothing else parts the frames."""
    _, *frames = generate_fragments(data)
    if announced == 1:
        return [b"".join(frames)]
    if len(frames) > announced:
        frames = list(generate_frames(data, number_of_frames=announced))
    if len(frames) < announced:
        raise UnreadableError(f"the image holds {len(frames)} of its {announced} frames")
    return frames


def _decompressed(frame: bytes, instance: Instance, options: Options) -> np.ndarray:
    if (stream := codestream_of(frame)) is None:
        raise UnreadableError(
            f"the pixel data is damaged, or can't be decoded as {instance.syntax.name}"
        )
    if stream.shape not in (None, instance.frame_shape):
        own, said = (
            "×".join(map(str, shape or ())) for shape in (stream.shape, instance.frame_shape)
        )
        raise UnreadableError(f"the compressed frame is {own}, but its header says {said}")
    decode = partial(_decoded, stream=stream, photometric=instance.photometric, options=options)
    if stream.syntax in (uid.RLELossless, uid.JPEG2000) or not lacks_end_marker(frame):
        return decode(frame)
    if has_one_scan(frame, stream) and (pixels := _unended(frame, stream, decode)) is not None:
        return pixels
    raise UnreadableError("the pixel data is cut short")


def _unended(
    frame: bytes, stream: Codestream, decode: Callable[[bytes], np.ndarray]
) -> np.ndarray | None:
    """The pixels of a JPEG or JPEG-LS frame with no end marker, if it lacks nothing else."""
    if stream.syntax == uid.JPEGLSNearLossless:  # its decoder fails on a byte too few or too many
        for scan in (frame, frame.removesuffix(b"\0")):
            with suppress(RuntimeError):
                return decode(scan + JPEG_END)
        return None
    scan = frame.rstrip(b"\0")  # a file that was never finished may be filled with zeros
    scan += b"\0" * scan.endswith(b"\xff")  # which is how JPEG writes that byte
    pixels = decode(frame + JPEG_END)
    return pixels if np.array_equal(pixels, decode(scan + NOISE + JPEG_END)) else None


def _decoded(frame: bytes, stream: Codestream, photometric: str, options: Options) -> np.ndarray:
    is_colour = options["samples_per_pixel"] == 3
    if is_colour and stream.syntax == uid.JPEGBaseline8Bit:
        return colours.from_jpeg(frame, photometric)
    if stream.syntax == uid.JPEGExtended12Bit:
        frame = with_whole_spectrum(frame)
    single: Options = options | {
        "number_of_frames": 1,
        "decoding_plugin": PLUGINS.get(stream.syntax, ""),
    }
    if stream.syntax in uid.JPEGTransferSyntaxes:  # pydicom sees to the others' precision
        bits = 8 if stream.bits <= 8 else 16
        single |= {"bits_allocated": bits, "bits_stored": min(options["bits_stored"], bits)}
    decoder = get_decoder(stream.syntax)
    pixels, _ = decoder.as_array(encapsulate([frame]), index=0, raw=True, **single)
    return (
        colours.as_rgb(pixels, photometric, is_likely_rgb=stream.is_transformed)
        if is_colour
        else pixels
    )
