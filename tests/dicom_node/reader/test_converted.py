"""Files as other programs leave them: with no meta header, or a header that no longer fits."""

import subprocess
from io import BytesIO
from pathlib import Path

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import dcmread, uid
from pydicom.encaps import encapsulate, get_frame
from pydicom.pixels import convert_color_space
from pynetdicom.dsutils import encode
from skimage import data

from dicom_node.reader.errors import NotDicomError, UnreadableError
from dicom_node.reader.files import read_header
from dicom_node.reader.frame import frames_of
from dicom_node.reader.instance import Instance, read_instance
from dicom_node.reader.load import load_photograph
from dicom_node.reader.pixels import stored_frames
from kit.needs import program, shared_data
from kit.phantoms import as_jpeg, changed, enhanced, item, photograph, save, slices
from tests.dicom_node.reader.test_pixels import LOSSLESS, compressed, decoded, with_frame

SAMPLES = Path(pydicom.__file__).parent / "data" / "test_files"
RETINA = np.ascontiguousarray(data.retina()[::6, ::6])
GREY = (RETINA[..., 0].astype(np.uint16) * 16 + RETINA[..., 1] % 16).astype(np.uint16)
PALE = np.dstack([160 + RETINA[..., 1] // 8 - step for step in (0, 20, 30)])  # a colour either way


@pytest.fixture
def read(tmp_path):
    def read(source, index=0):
        if not isinstance(source, bytes):
            return decoded(*save([source], tmp_path), index)
        (tmp_path / "file").write_bytes(source)
        return decoded(tmp_path / "file", index)

    return read


@pytest.fixture
def dcmtk(tmp_path):
    """The bytes of a file that one of DCMTK's programs has converted."""

    def dcmtk(dataset, name, *options):
        command = [program(name), *options, *save([dataset], tmp_path), tmp_path / "converted"]
        subprocess.run(command, check=True, capture_output=True)
        return (tmp_path / "converted").read_bytes()

    return dcmtk


def error(pixels, truth=RETINA):
    return np.abs(pixels.astype(int) - truth).mean()


def body(content):
    return content[144 + int.from_bytes(content[140:144], "little") :]


def labelled(syntax, data_set):
    return bytes(128) + b"DICM" + encode(item(TransferSyntaxUID=syntax), False, True) + data_set


def test_each_faulty_copy_of_a_photograph_reads_as_the_clean_one():
    clean = decoded(shared_data("faults/clean.dcm"))
    errors = [error(decoded(path), clean) for path in shared_data("faults").glob("*.dcm")]
    assert len(errors) >= 5 and max(errors) < 1  # decoders differ in how they expand the chroma


@pytest.mark.filterwarnings("ignore")
def test_each_of_pydicoms_own_samples_reads_as_it_does_there():
    compared = 0
    for path in sorted(SAMPLES.glob("*.dcm")):
        try:
            theirs = pydicom.pixels.pixel_array(dcmread(path, force=True), index=0)
        except (AttributeError, RuntimeError, ValueError):
            continue
        ours = next(stored_frames(Instance(path, *read_header(path)), [0]))
        is_lossy_jpeg = (
            dcmread(path, force=True).file_meta.TransferSyntaxUID == uid.JPEGBaseline8Bit
        )
        assert error(ours, theirs) <= (0.5 if is_lossy_jpeg else 0), path.name
        compared += 1
    assert compared > 50


def test_a_jpeg_with_careless_scan_parameters_reads_as_it_does_in_dcmtk(tmp_path):
    source, converted = SAMPLES / "JPEG-lossy.dcm", tmp_path / "converted"
    subprocess.run([program("dcmdjpeg"), source, converted], check=True, capture_output=True)
    assert error(decoded(source), dcmread(converted).pixel_array) < 0.5


@pytest.mark.parametrize(
    "conversion",
    [
        ("dcmconv", "+ti"),
        ("dcmconv", "+te", "+g"),
        ("dcmconv", "+tb"),
        ("dcmconv", "+tb", "+g"),
        ("dcmcjpeg", "+e1"),
        ("dcmcjpls",),
        ("dcmcrle",),
    ],
    ids=" ".join,
)
@pytest.mark.parametrize("pixels", [RETINA, GREY], ids=["colour", "grey"])
def test_the_data_set_is_read_whatever_precedes_it(read, dcmtk, pixels, conversion):
    content = dcmtk(photograph(pixels), *conversion)
    command = encode(item(CommandGroupLength=10, CommandField=1), True, True)
    openings = [b"", bytes(128), bytes(128) + b"DICM", command]
    forms = [content[128:], content[132:], *(opening + body(content) for opening in openings)]
    lies = (uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian, uid.JPEGBaseline8Bit, "")
    forms += [labelled(syntax, body(content)) for syntax in lies]
    assert [np.array_equal(read(form), pixels) for form in forms] == [True] * len(forms)


def test_a_private_transfer_syntax_is_read_only_if_it_is_known(read):
    swapped = encode(photograph(GREY.byteswap()), True, True)
    assert np.array_equal(read(labelled("1.2.840.113619.5.2", swapped)), GREY)
    with pytest.raises(UnreadableError, match=r"private transfer syntax 1\.2\.3"):
        read(labelled("1.2.3", swapped))


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, *LOSSLESS])
@pytest.mark.parametrize("says", ["YBR_FULL", "YBR_FULL_422", "ybr full"])
@pytest.mark.parametrize("holds", ["RGB", "YBR_FULL"])
def test_a_decompressed_jpeg_keeps_its_colours_whether_or_not_they_were_converted(
    read, syntax, says, holds
):
    source = photograph(convert_color_space(RETINA, "RGB", holds))
    if syntax.is_compressed:
        source = compressed(source, syntax)
    assert error(read(changed(source, PhotometricInterpretation=says))) < 1


def test_colours_that_could_be_either_are_refused_by_name(read):
    with pytest.raises(UnreadableError, match="says YBR_FULL_422, but the pixels may as well"):
        read(photograph(PALE, PhotometricInterpretation="YBR_FULL_422"))


@pytest.mark.parametrize("says", ["YBR_FULL", "YBR_FULL_422"])
def test_jpeg_2000s_colour_transform_settles_that_doubt(read, says):
    source = compressed(photograph(PALE, PhotometricInterpretation="YBR_RCT"), uid.JPEG2000Lossless)
    assert np.array_equal(read(changed(source, PhotometricInterpretation=says)), PALE)


def test_a_band_that_was_blanked_with_zeros_is_no_sign_of_rgb(read):
    samples = convert_color_space(RETINA, "RGB", "YBR_FULL")
    samples[:60] = 0
    assert (
        error(read(photograph(samples, PhotometricInterpretation="YBR_FULL"))[60:], RETINA[60:]) < 1
    )


def test_full_pixels_that_are_cut_short_do_not_pass_for_subsampled_ones(read):
    source = photograph(RETINA, PixelData=RETINA[:200].tobytes())
    with pytest.raises(UnreadableError, match="less than expected"):
        read(changed(source, PhotometricInterpretation="YBR_FULL_422"))


def test_pixels_that_really_are_subsampled_are_expanded(read):
    pairs = convert_color_space(RETINA, "RGB", "YBR_FULL").reshape(-1, 6)
    source = photograph(RETINA, PixelData=pairs[:, [0, 3, 1, 2]].tobytes())
    assert error(read(changed(source, PhotometricInterpretation="YBR_FULL_422"))) < 2


@pytest.mark.parametrize("says", [0, 1, None])
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)], ids=["by pixel", "by plane"])
def test_planar_configuration_may_be_wrong(read, says, order):
    source = photograph(RETINA, PixelData=RETINA.transpose(order).tobytes())
    assert np.array_equal(read(changed(source, PlanarConfiguration=says)), RETINA)


@pytest.mark.parametrize("planar", [0, 1])
@pytest.mark.parametrize("turns", [0, 1])
@pytest.mark.parametrize("tint", [(1, 1, 1), (1, 0.5, 0.2), (0, 0, 0)])
def test_a_true_planar_configuration_is_believed_even_of_stripes(read, planar, turns, tint):
    stripes = np.rot90(np.indices((120, 120, 3))[0] * 2 * tint, turns).astype(np.uint8)
    stored = stripes.transpose(2, 0, 1) if planar else stripes
    source = photograph(stripes.copy(), PixelData=stored.tobytes(), PlanarConfiguration=planar)
    assert np.array_equal(read(source), stripes)


@pytest.mark.parametrize(
    ("pixels", "header"),
    [
        (GREY << 4, {"BitsStored": 12, "HighBit": 15}),
        (GREY, {"BitsStored": 12, "HighBit": 15}),
        (GREY | 0x8000, {"BitsStored": 12, "HighBit": 11}),  # an overlay in the spare bit
        (GREY, {"BitsStored": 32}),
        (GREY, {"PhotometricInterpretation": "YBR_FULL_422", "PlanarConfiguration": 7}),
        (GREY, {"PhotometricInterpretation": "MONOCHROME"}),
    ],
)
def test_grey_values_survive_a_careless_description(read, pixels, header):
    assert np.array_equal(read(photograph(pixels, **header)), GREY)


def test_an_inversion_is_understood_however_it_is_spelt(tmp_path):
    source = photograph(255 - RETINA[..., 1], PhotometricInterpretation="Monochrome 1")
    (frame,) = frames_of(read_instance(*save([source], tmp_path)))
    assert np.array_equal(load_photograph(frame), RETINA[..., 1:2])


def test_a_jpeg_has_its_own_precision(read):
    source = as_jpeg(photograph(RETINA[..., 1]))
    assert error(read(changed(source, BitsAllocated=16, BitsStored=12)), RETINA[..., 1]) < 2


def test_a_wrong_offset_table_is_not_followed(read):
    series = slices()
    source = compressed(enhanced(series), uid.RLELossless)
    source.PixelData = source.PixelData[:8] + bytes(100) + source.PixelData[108:]
    assert np.array_equal(read(source, 14), series[14].pixel_array)


def pillow_jpeg(**options):
    Image.fromarray(RETINA).save(stream := BytesIO(), "JPEG", **options)
    return with_frame(as_jpeg(photograph(RETINA)), lambda _: stream.getvalue())


ENCODERS = {
    "baseline": lambda _: pillow_jpeg(),
    "with restarts": lambda _: pillow_jpeg(restart_marker_rows=1),
    "with a thumbnail": lambda _: pillow_jpeg(comment=b"\xff\xd8\xff\xda\xff\xd9"),
    "12-bit": lambda dcmtk: dcmread(BytesIO(dcmtk(photograph(GREY), "dcmcjpeg", "+ee"))),
    "lossless": lambda dcmtk: dcmread(BytesIO(dcmtk(photograph(GREY), "dcmcjpeg", "+e1"))),
    "JPEG-LS": lambda _: compressed(photograph(GREY), uid.JPEGLSLossless),
}


@pytest.mark.parametrize("encoder", ENCODERS.values(), ids=ENCODERS)
def test_a_jpeg_may_lack_its_end_marker_but_no_more(read, dcmtk, encoder):
    source = encoder(dcmtk)
    whole, frame = read(source), get_frame(source.PixelData, 0)
    end = frame.rindex(b"\xff\xd9")
    assert np.array_equal(read(with_frame(source, lambda _: frame[:end])), whole)
    restart = frame.rfind(b"\xff\xd3", end // 2)
    for cut in {end // 2, end * 9 // 10, end - 100, restart} - {-1}:
        for damaged in (frame[:cut], frame[:cut].ljust(4 * end, b"\0")):
            with pytest.raises(UnreadableError, match="the pixel data"):
                read(changed(source, PixelData=encapsulate([damaged])))


def test_a_progressive_jpeg_that_ends_between_scans_is_cut_short(read):
    def first_scan(frame):
        return frame[: frame.index(b"\xff\xc4", frame.index(b"\xff\xda"))]

    with pytest.raises(UnreadableError, match="cut short"):
        read(with_frame(pillow_jpeg(progressive=True), first_scan))


@pytest.mark.parametrize(
    "content",
    [b"", bytes(400), b"\0\0\0\1Bud1" * 40, b"\0\0\0\x18ftypmp42" * 40, b"\0\0\1\0\1\0\x10\x10"],
)
def test_what_is_not_dicom_is_passed_over_only_if_its_name_does_not_say_otherwise(
    tmp_path, content
):
    for name, kind in (
        ("a", NotDicomError),
        ("._a.dcm", NotDicomError),
        ("a.DCM", UnreadableError),
    ):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(UnreadableError) as raised:
            read_instance(tmp_path / name)
        assert raised.type is kind
