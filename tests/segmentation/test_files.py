"""Files as people really write them give the clean image, and labels that lie on them."""

import cv2
import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image, ImageOps
from scipy.spatial.transform import Rotation

from segmentation.files.formats import read_file
from segmentation.files.image_file import FileError
from segmentation.files.labels import label_maps
from segmentation.files.names import split_sequence
from segmentation.manifest import Code, Segment
from training.data.files import file_case
from training.errors import TrainingError

PIXELS = np.random.default_rng(0).integers(1, 4, (6, 9, 3), dtype=np.uint8) * 60
VOXELS = np.arange(4 * 5 * 6, dtype=np.int16).reshape(4, 5, 6)
AFFINE = nibabel.affines.from_matvec(
    Rotation.from_euler("xyz", (10, 20, 30), degrees=True).as_matrix() * (-1, 2, 3), (5, -6, 7)
)
SHEARED = AFFINE @ [[1, 0, 0, 0], [0, 1, 0.4, 0], [0, 0, 1, 0], [0, 0, 0, 1]]


def oriented(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return {"exif": exif}


def nifti(path, voxels=VOXELS, *, qform=AFFINE, sform=AFFINE, unit="mm", kind=nibabel.Nifti1Image):
    image = kind(voxels, None)
    image.set_qform(qform, 0 if qform is None else 1)
    image.set_sform(sform, 0 if sform is None else 2)
    image.header.set_xyzt_units(unit)
    image.to_filename(plain := path.with_name(path.name.lower()))
    return plain.rename(path)


def assert_placed(volume, affine=AFFINE):
    assert np.array_equal(volume.voxels, VOXELS.T[None])
    ras = volume.points_at(np.array([5, 4, 3])) * (-1, -1, 1)
    assert ras == pytest.approx((affine @ (3, 4, 5, 1))[:3], abs=1e-3)


@pytest.mark.parametrize("orientation", range(9))
def test_a_turned_picture_is_read_upright_and_its_labels_fit_either_way(tmp_path, orientation):
    Image.fromarray(PIXELS).save(tmp_path / "a.png", **oriented(orientation))
    file = read_file(tmp_path / "a.png")
    assert np.array_equal(file.image, ImageOps.exif_transpose(Image.open(tmp_path / "a.png")))
    file.write_labels(file.image[None, ..., 0], tmp_path / "labels.png")
    labels = Image.open(tmp_path / "labels.png")
    assert np.array_equal(labels, PIXELS[..., 0])
    assert np.array_equal(ImageOps.exif_transpose(labels), file.image[..., 0])


def test_a_turned_tiff_is_turned_once(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "a.tif", **oriented(6))
    assert np.array_equal(read_file(tmp_path / "a.tif").image, np.rot90(PIXELS, -1))


@pytest.mark.parametrize(
    ("mode", "name"), [("RGBA", "a.PNG"), ("P", "a.png"), ("P", "a.gif"), ("CMYK", "a.TIFF")]
)
def test_alpha_palettes_and_inks_give_the_same_colours(tmp_path, mode, name):
    Image.fromarray(PIXELS).convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / name)
    assert np.array_equal(read_file(tmp_path / name).image, PIXELS)


def test_what_is_transparent_is_black_unless_all_is(tmp_path):
    alpha = np.zeros((6, 9, 1), np.uint8)
    for expected in (PIXELS, PIXELS * (np.arange(6) == 0)[:, None, None]):
        Image.fromarray(np.dstack([PIXELS, alpha])).save(tmp_path / "a.png")
        assert np.array_equal(read_file(tmp_path / "a.png").image, expected)
        alpha[0] = 200


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("samples", [1, 3])
def test_sixteen_bits_are_kept(tmp_path, name, samples):
    deep = PIXELS[..., :samples].astype(np.uint16) * 7
    cv2.imwrite(str(tmp_path / name), deep[..., ::-1])
    assert np.array_equal(read_file(tmp_path / name).image, deep)


@pytest.mark.parametrize(
    ("name", "written", "affine"),
    [
        ("A.NII.GZ", {}, AFFINE),
        ("a.nii", {"voxels": VOXELS[..., None]}, AFFINE),
        ("a.nii", {"voxels": np.where(VOXELS, VOXELS, np.nan).astype(">f4")}, AFFINE),
        ("a.nii", {"sform": None}, AFFINE),
        ("a.nii", {"qform": None, "sform": SHEARED}, SHEARED),
        ("a.nii", {"qform": np.diag([-1, 2, 3, 1])}, AFFINE),
        ("a.nii", {"kind": nibabel.Nifti2Image}, AFFINE),
        ("a.nii", {"qform": None, "sform": AFFINE / [[1e3], [1e3], [1e3], [1]], "unit": 1}, AFFINE),
    ],
    ids=["upper case", "4D", "NaN", "qform", "sheared", "registered", "NIfTI-2", "metres"],
)
def test_a_nifti_is_placed_in_millimetres_and_its_labels_keep_its_grid(
    tmp_path, name, written, affine
):
    file = read_file(path := nifti(tmp_path / name, **written))
    assert_placed(file.image, affine)
    assert not file.doubts
    file.write_labels(file.image.voxels[0].astype(np.uint8), tmp_path / "labels.nii.gz")
    labels, source = nibabel.load(tmp_path / "labels.nii.gz"), nibabel.load(path)
    assert np.array_equal(labels.dataobj, VOXELS) and labels.get_data_dtype() == np.uint8
    assert np.array_equal(labels.get_qform(), source.get_qform())
    assert np.array_equal(labels.affine, source.affine)
    for key in ("qform_code", "sform_code", "xyzt_units"):
        assert labels.header[key] == source.header[key]


@pytest.mark.parametrize("name", ["a.NRRD", "a.mha"])
def test_itks_formats_are_placed_alike_and_their_labels_too(tmp_path, name):
    image = sitk.ReadImage(nifti(tmp_path / "a.nii"))
    sitk.WriteImage(image, tmp_path / name.lower())
    file = read_file((tmp_path / name.lower()).rename(tmp_path / name))
    assert_placed(file.image)
    assert not file.doubts
    file.write_labels(file.image.voxels[0].astype(np.uint8), tmp_path / "labels.nii.gz")
    assert_placed(read_file(tmp_path / "labels.nii.gz").image)


def nrrd(path, *fields):
    header = ["NRRD0004", "type: short", "dimension: 3", "sizes: 4 5 6", "endian: little"]
    text = "\n".join([*header, "encoding: raw", *fields, "", ""])
    path.write_bytes(text.encode() + VOXELS.T.tobytes())
    return path


def test_a_nrrds_own_space_and_units_are_followed(tmp_path):
    directions = "space directions: (0.1,0,0) (0,0.2,0) (0,0,0.3)"
    path = nrrd(tmp_path / "a.nrrd", "space: RAS", directions, 'space units: "cm" "cm" "cm"')
    assert_placed(read_file(path).image, np.diag([1, 2, 3, 1]))


def test_a_volume_that_leaves_left_and_right_unclear_is_doubted(tmp_path):
    fields = "NDims = 3\nDimSize = 4 5 6\nElementType = MET_SHORT\nElementDataFile = LOCAL\n"
    (tmp_path / "a.mha").write_bytes(fields.encode() + VOXELS.T.tobytes())
    for path, words in (
        (tmp_path / "a.mha", "which way"),
        (nifti(tmp_path / "c.nii", sform=np.diag([-1, -1, 1, 1]) @ AFFINE), "disagree"),
        (nifti(tmp_path / "a.nii", qform=None, sform=None), "which way"),
        (nrrd(tmp_path / "a.nrrd", "spacings: 1 2 3"), "which way"),
        (nifti(tmp_path / "b.nii", qform=np.diag([1, 2, 3, 1])), "disagree"),
    ):
        (doubt,) = read_file(path).doubts
        assert doubt.code == "geometry" and words in doubt.message


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.nii", "a.nii.gz", "a.nrrd"])
@pytest.mark.parametrize("kept", [0, 0.1, 0.7])
def test_a_file_that_is_cut_short_gives_one_line(tmp_path, name, kept):
    noise, path = np.random.default_rng(0).integers(0, 255, (40, 40, 3), np.uint8), tmp_path / name
    if ".n" in name:
        sitk.WriteImage(sitk.GetImageFromArray(noise), path)
    else:
        Image.fromarray(noise).save(path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(FileError, match=r"\A[^\n]+\Z"):
        read_file(path)


def test_what_is_too_large_or_complex_is_refused_by_name(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((4000, 4000, 4000))
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(100))
    with pytest.raises(FileError, match="4000×4000×4000"):
        read_file(tmp_path / "a.nii")
    with pytest.raises(FileError, match="complex"):
        read_file(nifti(tmp_path / "b.nii", VOXELS.astype(np.complex64)))


def test_training_takes_labels_drawn_on_a_turned_picture_either_way_or_refuses(tmp_path):
    image, label = tmp_path / "image.png", tmp_path / "label.png"
    Image.fromarray(PIXELS).save(image, **oriented(6))
    for marks in (PIXELS[..., 0], np.rot90(PIXELS[..., 0], -1)):
        Image.fromarray(marks).save(label)
        read = file_case("a", [image], label).read()
        assert np.array_equal(read.labels[0], read.image[..., 0])
    Image.fromarray(PIXELS).save(image, **oriented(3))
    with pytest.raises(TrainingError, match="EXIF"):
        file_case("a", [image], label).read()


@pytest.mark.parametrize(
    ("stem", "case", "sequence"),
    [
        ("Brats18_2013_2_1_t1ce", "Brats18_2013_2_1", "t1ce"),
        ("BraTS-GLI-00001-000-t2f", "BraTS-GLI-00001-000", "flair"),
        ("sub-01_ce-gad_run-1_T1w", "sub-01_run-1", "t1ce"),
        ("sub-01_T1w", "sub-01", "t1"),
        ("p7_T2_FLAIR_reg", "p7_reg", "flair"),
        ("T1+C", "", "t1ce"),
        ("t1_case2", "case2", "t1"),
        ("patient1", "patient1", None),
    ],
)
def test_a_name_gives_its_case_and_sequence(stem, case, sequence):
    assert split_sequence(stem)[:2] == (case, sequence)


def test_nested_segments_share_a_map_in_the_models_values_and_crossing_ones_do_not():
    code = Code(value="85756007", scheme="SCT", meaning="Tissue")
    segments = [
        Segment(label=str(values), category=code, type=code, colour=(0, 0, 0), values=values)
        for values in ((1, 2, 4), (1, 4), (4,))
    ]
    masks = np.array([[[[0, 1, 1, 1]]], [[[0, 0, 1, 1]]], [[[0, 0, 0, 1]]]], bool)
    (shared,) = label_maps(segments, masks)
    assert shared.labels.ravel().tolist() == [0, 2, 1, 4]
    masks[2, ..., 0] = True
    assert np.array_equal([each.labels > 0 for each in label_maps(segments, masks)], masks)
