import struct
import subprocess
import sys
import zlib
from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate, get_frame

from dicom_node.reader.errors import UnreadableError
from dicom_node.reader.instance import read_instance
from dicom_node.reader.pixels import stored_frames
from kit.imaging import scanner_files
from kit.phantoms import as_jpeg, changed, enhanced, photograph, save, slices, spotted

LOSSLESS = [uid.RLELossless, uid.JPEGLSLossless, uid.JPEG2000Lossless]
# -800, -700, ... 700 as 4×4 signed pixels, encoded by OpenJPH.
HTJ2K = bytes.fromhex(
    "ff4fff5100294000000000040000000400000000000000000000000400000004000000000000000000018f0101ff"
    "50000800020000000aff52000c00020001000504044001ff5c00132088909090909090909090909090888888ff64"
    "001700014f70656e4a50482056657220302e32362e332eff90000a00000000003d0001ff93c00025d90187740000"
    "0000c00012c0001280c0018774000602877400c0002680004e46e3010274001e7bfc00835400ffd9"
)
DECODE_IN_LITTLE_MEMORY = """
import resource, sys
from pathlib import Path
from dicom_node.reader.pixels import stored_frames
from dicom_node.reader.errors import UnreadableError
from dicom_node.reader.instance import read_instance
from dicom_node.reader.errors import UnreadableError

in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**28,) * 2)
for name in sys.argv[1:]:
    try:
        print("decoded", len(list(stored_frames(read_instance(Path(name)), [0]))))
    except (UnreadableError, UnreadableError) as error:
        print(error)
"""


def decoded(path, index=0):
    return next(stored_frames(read_instance(path), [index]))


def compressed(dataset, syntax):
    if syntax == uid.JPEGBaseline8Bit:
        return as_jpeg(dataset)
    dataset.compress(syntax)
    return dataset


def with_frame(dataset, edit):
    return changed(dataset, PixelData=encapsulate([edit(get_frame(dataset.PixelData, 0))]))


@pytest.mark.parametrize("name", ["syntaxes-mr-mosaic", "syntaxes-ct"])
def test_every_transfer_syntax_gives_the_same_pixels(name):
    first, *others = map(decoded, scanner_files(name))
    assert first.std() > 10
    assert others
    assert all(np.array_equal(first, other) for other in others)


def test_high_throughput_jpeg_2000_is_decoded(tmp_path):
    pixels = np.arange(-800, 800, 100, np.int16).reshape(4, 4)
    dataset = photograph(pixels, PixelData=encapsulate([HTJ2K]))
    dataset.file_meta.TransferSyntaxUID = uid.HTJ2KLossless
    assert np.array_equal(decoded(*save([dataset], tmp_path)), pixels)


def test_jpeg_colours_are_converted_exactly_once():
    *lossy, lossless = (decoded(path).astype(int) for path in scanner_files("colour-patterns"))
    assert [np.abs(each - lossless).mean() < 1 for each in lossy] == [True, True]


@pytest.mark.parametrize("syntax", [uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit])
@pytest.mark.parametrize(
    ("says", "settings", "keeps_marker"),
    [
        ("RGB", {"subsampling": "4:4:4"}, True),
        ("RGB", {"subsampling": "4:2:0"}, False),
        ("RGB", {"subsampling": "4:4:4", "exif": Image.Exif().tobytes()}, False),
        ("RGB", {"keep_rgb": True}, True),
        ("RGB", {"keep_rgb": True}, False),
        ("YBR_FULL_422", {"keep_rgb": True}, True),
        ("YBR_FULL", {"subsampling": "4:4:4"}, False),
    ],
)
def test_a_jpeg_keeps_its_colours_whatever_its_header_says(
    tmp_path, syntax, says, settings, keeps_marker
):
    Image.fromarray(spotted()[0]).save(stream := BytesIO(), "JPEG", quality=98, **settings)
    jpeg = stream.getvalue()
    if not keeps_marker:  # the first is JFIF's or Adobe's
        jpeg = jpeg[:2] + jpeg[4 + int.from_bytes(jpeg[4:6]) :]
    dataset = with_frame(as_jpeg(photograph()), lambda _: jpeg)
    dataset.file_meta.TransferSyntaxUID = syntax
    (path,) = save([changed(dataset, PhotometricInterpretation=says)], tmp_path)
    assert np.abs(decoded(path).astype(int) - spotted()[0]).mean() < 1


def test_a_jpeg_that_gives_no_sign_is_rgb_if_its_header_says_so(tmp_path):
    unconverted = Image.frombytes("YCbCr", (120, 96), spotted()[0].tobytes())
    unconverted.save(stream := BytesIO(), "JPEG", quality=98, subsampling="4:4:4")
    dataset = with_frame(as_jpeg(photograph()), lambda _: b"\xff\xd8" + stream.getvalue()[20:])
    (path,) = save([changed(dataset, PhotometricInterpretation="RGB")], tmp_path)
    assert np.abs(decoded(path).astype(int) - spotted()[0]).mean() < 1


@pytest.mark.parametrize("syntax", [uid.JPEGBaseline8Bit, *LOSSLESS])
def test_planar_configuration_means_nothing_once_compressed(tmp_path, syntax):
    careless = {"PlanarConfiguration": 1, "PhotometricInterpretation": "RGB"}
    (path,) = save([changed(compressed(photograph(), syntax), **careless)], tmp_path)
    assert np.abs(decoded(path).astype(int) - spotted()[0]).mean() < 2


@pytest.mark.parametrize("syntax", LOSSLESS)
def test_colour_and_multi_frame_images_survive_compression(tmp_path, syntax):
    series = slices()
    colour, solid = save(
        [compressed(each, syntax) for each in (photograph(), enhanced(series))], tmp_path
    )
    assert np.array_equal(decoded(colour), spotted()[0])
    assert np.array_equal(decoded(solid, 14), series[14].pixel_array)


@pytest.mark.parametrize("syntax", [uid.JPEGBaseline8Bit, *LOSSLESS])
@pytest.mark.parametrize("edit", [lambda frame: frame[: len(frame) // 2], lambda _: b"junk" * 40])
def test_a_broken_frame_is_one_clear_line(tmp_path, syntax, edit):
    (path,) = save([with_frame(compressed(photograph(), syntax), edit)], tmp_path)
    with pytest.raises(UnreadableError, match=r"^the pixel data [^\n]*$"):
        decoded(path)


def test_a_file_cut_short_is_one_clear_line(tmp_path):
    (path,) = save([photograph()], tmp_path)
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(UnreadableError, match="less than expected"):
        decoded(path)


def enlarged(syntax, marker, offset, size):
    """A small image whose codestream claims to be 60,000 pixels square."""

    def edit(frame):
        at = frame.index(marker) + offset
        return frame[:at] + size + frame[at + len(size) :]

    return with_frame(compressed(photograph(), syntax), edit)


def deflated_with(folder, tag):
    """A deflated photograph in which this element is 512 MB of zeros."""
    dataset = photograph(PixelData=None)
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    (path,) = save([dataset], folder)
    content = path.read_bytes()
    start = 144 + int.from_bytes(content[140:144], "little")
    opening = zlib.decompress(content[start:], -15) + struct.pack("<HH2s2xI", *tag, b"OB", 2**29)
    deflater = zlib.compressobj(wbits=-15)
    head, zeros = (
        deflater.compress(part) + deflater.flush(zlib.Z_FULL_FLUSH)
        for part in (opening, bytes(2**20))
    )
    path.write_bytes(content[:start] + head + zeros * 512 + deflater.flush())
    return path


@pytest.mark.skipif(sys.platform != "linux", reason="sets a limit on memory as Linux does")
def test_bombs_are_refused_before_they_are_decoded(tmp_path):
    short, long = struct.pack(">HH", 60000, 60000), struct.pack(">II", 60000, 60000)
    bombs = {
        "decoded 1": [photograph()],
        "compressed frame is 60000×60000": [
            enlarged(uid.JPEGBaseline8Bit, b"\xff\xc0", 5, short),
            enlarged(uid.JPEGLSLossless, b"\xff\xf7", 5, short),
            enlarged(uid.JPEG2000Lossless, b"\xff\x51", 6, long),
        ],
        "past the limit": [
            changed(compressed(photograph(), uid.RLELossless), Rows=60000, Columns=60000),
            changed(as_jpeg(photograph()), NumberOfFrames=10**9),
        ],
        "less than expected": [photograph(Rows=8000, Columns=8000)],
    }
    cases = [(path, reason) for reason, each in bombs.items() for path in save(each, tmp_path)]
    cases.append((deflated_with(tmp_path, (0x7FE0, 0x0010)), "far more than its header announces"))
    cases.append((deflated_with(tmp_path, (0x0042, 0x0011)), "more than the node will read"))
    (liar,) = save([photograph(PixelData=None)], tmp_path)
    liar.write_bytes(liar.read_bytes() + struct.pack("<HH2s2xI", 0x7FE0, 0x10, b"OB", 2**32 - 2))
    cases.append((liar, "less than expected"))

    command = [sys.executable, "-c", DECODE_IN_LITTLE_MEMORY, *(path for path, _ in cases)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    for line, (_, reason) in zip(lines, cases, strict=True):
        assert reason in line
