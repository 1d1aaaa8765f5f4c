import subprocess
import tracemalloc
from itertools import count

import highdicom as hd
import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import dcmread, uid
from pydicom.sr.codedict import codes

from dicom_node.reader.errors import UnreadableError
from dicom_node.reader.instance import read_instance
from dicom_node.reader.segmentations import Segmentation
from dicom_node.reader.splitting import stacks_of
from kit.bundles import tiny_manifest
from kit.imaging import scanner_files, seg_masks
from kit.needs import program, shared_data
from kit.phantoms import CORONAL, Geometry, changed, depth_in_blobs, photograph, slices
from segmentation.manifest import Code

NEOPLASM, NECROSIS = codes.SCT.Neoplasm, codes.SCT.Necrosis
FLIPPED = ((-1, 0, 0), (0, 1, 0))
OBLIQUE = ((1, 0, 0), (0, 0.8, 0.6))


@pytest.fixture
def opened(tmp_path):
    numbers = count()

    def read(dataset):
        dataset.save_as(path := tmp_path / f"seg-{next(numbers)}.dcm")
        return Segmentation(read_instance(path))

    return read


def drawn(series, masks, *, kind="BINARY", types=None, algorithm="MANUAL", **options):
    """A SEG by highdicom, which leaves out the empty frames."""
    for image in series:
        blank = ("PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyTime")
        image.update({keyword: image.get(keyword, "") for keyword in blank})
    name = hd.AlgorithmIdentificationSequence("Other", codes.DCM.ArtificialIntelligence, "1")
    described = [
        hd.seg.SegmentDescription(
            number, label, codes.SCT.Tissue, (types or {}).get(label, codes.SCT.Tissue), algorithm,
            algorithm_identification=None if algorithm == "MANUAL" else name,
        )
        for number, label in enumerate(masks, 1)
    ]  # fmt: skip
    pixels = np.stack(list(masks.values()), axis=-1)
    return hd.seg.Segmentation(
        series,
        pixels,
        kind,
        described,
        hd.UID(),
        2,
        hd.UID(),
        1,
        "Editor",
        "E",
        "1",
        "1",
        **options,
    )


def frames(bench, sources):
    (stack,) = stacks_of(bench.instances(sources))
    return stack.frames


def blobs(geometry):
    return depth_in_blobs(geometry.points) > 0


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_each_kind_with_omitted_frames_gives_its_masks(kind, bench, opened):
    geometry = Geometry(shape=(37, 41), heights=(-30, -20, -14, -13, -12, -5, 2, 3, 10, 30))
    series, inside = slices(geometry, SliceThickness=7), blobs(geometry)
    masks = {"left": inside & (geometry.points[..., 0] > 0), "none": inside & False}
    masks["right"] = inside & ~masks["left"]
    seg = opened(drawn(series, masks, kind=kind))
    assert [each.label for each in seg.segments] == list(masks)
    assert seg.source_series == {series[0].SeriesInstanceUID}
    found = seg.masks(frames(bench, series), [[1], [2], [3], [1, 3], []])
    assert np.array_equal(found, [*masks.values(), inside, inside & False])


@pytest.mark.parametrize(
    ("other", "half_a_voxel"),
    [
        (Geometry(FLIPPED), 0),
        (Geometry(shape=(30, 34)), 0),
        (Geometry(spacing=(1, 1), shape=(81, 81), heights=tuple(range(-30, 31))), 0),
        (Geometry(heights=tuple(range(-36, 37, 6))), 3),
        (Geometry(CORONAL, (1, 1), (71, 71), tuple(range(-30, 31))), 0),
        (Geometry(OBLIQUE, (1, 1), (70, 70), tuple(range(-30, 31))), 3**0.5 / 2),
    ],
)
def test_a_seg_on_another_grid_marks_the_same_place(other, half_a_voxel, bench, opened):
    seg = opened(drawn(slices(other, SliceThickness=6), {"blobs": blobs(other)}))
    (found,), depths = seg.masks(frames(bench, slices()), [[1]]), depth_in_blobs(Geometry().points)
    assert np.abs(depths[found != (depths > 0)]).max(initial=0) <= half_a_voxel
    assert found.sum() == pytest.approx((depths > 0).sum(), rel=0.05)


@pytest.mark.parametrize(
    ("series", "cause"),
    [
        (slices(FrameOfReferenceUID="1.2.3"), "another frame of reference"),
        (slices(Geometry(heights=(100, 103, 106))), "outside the images"),
    ],
)
def test_a_seg_of_other_images_is_refused(series, cause, bench, opened):
    seg = opened(drawn(slices(), {"blobs": blobs(Geometry())}))
    with pytest.raises(UnreadableError, match=cause):
        seg.masks(frames(bench, series), [[1]])


@pytest.mark.parametrize(
    ("folder", "name", "reference"),
    [("liver", "liver.dcm", "liver_seg.nrrd"), ("23x38", "label.seg.dcm", "label.nrrd")],
)
def test_a_seg_by_dcmqi_equals_the_labels_that_it_was_made_from(folder, name, reference, bench):
    data = shared_data(f"dicom/seg-dcmqi-{folder}")
    seg = Segmentation(read_instance(data / "seg" / name))
    stack = frames(bench, scanner_files(data.name))
    expected = sitk.GetArrayFromImage(sitk.ReadImage(data / "ref" / reference)) > 0
    assert np.array_equal(seg.masks(stack, [[1]])[0], expected)
    assert seg.source_instances == {frame.instance.sop_uid for frame in stack}
    assert seg.author() == "person"


@pytest.mark.parametrize("form", ["viewer", "strict"])
def test_a_photograph_s_seg_is_laid_on_it(form, bench):
    paths = [each.path for each in bench.instances([photograph()])]
    job = bench.run(paths, bench.bundle(2), forms=(form,))
    seg = Segmentation(read_instance(job.paths("seg")[0]))
    assert np.array_equal(seg.masks(frames(bench, paths), [[1]]), seg_masks(job.read()))
    assert seg.author() == "node"
    with pytest.raises(UnreadableError, match="names none of these images"):
        seg.masks(frames(bench, [photograph()]), [[1]])


@pytest.mark.parametrize(
    ("labels", "types", "expected"),
    [
        (["tumor_CORE", "Whole tumour (none found)"], {}, [[2], [1]]),
        (["Lesion 1", "Lesion 2"], {"Lesion 1": NEOPLASM, "Lesion 2": NEOPLASM}, [[1, 2], []]),
        (["Whole tumour", "Other"], {"Other": NEOPLASM}, [[1], []]),
        (["Segment 1"], {}, [[], []]),
    ],
)
def test_segments_are_matched_by_label_or_by_a_code_that_is_unambiguous(
    labels, types, expected, opened
):
    segments = [
        segment.model_copy(
            update={"label": label, "type": Code(value=code.value, scheme="SCT", meaning=label)}
        )
        for segment in tiny_manifest(dimensions=3).segments
        for label, code in (("Whole tumour", NEOPLASM), ("Tumour core", NECROSIS))
    ]
    seg = opened(drawn(slices(), dict.fromkeys(labels, blobs(Geometry())), types=types))
    assert seg.matched(segments) == expected


@pytest.mark.parametrize(("label", "expected"), [("Segment_1", [[1]]), ("Optic disc", [[]])])
def test_a_lone_segment_is_the_model_s_only_if_it_has_no_name(label, expected, opened):
    seg = opened(drawn(slices(), {label: blobs(Geometry())}))
    assert seg.matched(tiny_manifest(dimensions=3).segments) == expected


def as_of_0_1_0(seg):
    for segment in seg.SegmentSequence:
        for algorithm in segment.get("SegmentationAlgorithmIdentificationSequence", ()):
            algorithm.pop("AlgorithmParameters", None)
    return seg


def erased(seg):
    """With one byte of its marks cleared, and nothing else changed."""
    pixels = np.frombuffer(seg.PixelData, np.uint8).copy()
    pixels[np.flatnonzero(pixels)[0]] = 0
    return changed(seg, PixelData=pixels.tobytes())


@pytest.mark.parametrize("kind", ["BINARY", "LABELMAP"])
@pytest.mark.parametrize("version", [as_of_0_1_0, changed])
def test_the_node_s_own_seg_is_known_whatever_a_pacs_does_to_it(kind, version, bench, opened):
    job = bench.run(slices(Geometry(OBLIQUE, shape=(37, 41))), seg_type=kind)
    original = opened(version(job.read()))
    coerced = changed(
        version(job.read()), PatientID="Other", SOPInstanceUID=hd.UID(), SeriesInstanceUID=hd.UID()
    )
    coerced.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    anonymised = changed(
        version(job.read()), PatientIdentityRemoved="YES", ContentCreatorName="Anonymous"
    )
    implicit = job.folder / "implicit.dcm"
    subprocess.run([program("dcmconv"), "+ti", original.instance.path, implicit], check=True)
    copies = [opened(coerced), opened(anonymised), Segmentation(read_instance(implicit))]
    for seg in (original, *copies):
        assert seg.author() == seg.author([original, *copies]) == "node"


def test_an_edit_is_known_though_the_whole_header_is_kept(bench, opened):
    assert opened(erased(bench.run(slices()).read())).author() == "person"


def test_an_edit_of_an_older_seg_is_known_by_its_original_or_by_its_header(bench, opened):
    (path,) = bench.run(slices()).paths("seg")
    original = opened(as_of_0_1_0(dcmread(path)))
    edited = opened(changed(erased(as_of_0_1_0(dcmread(path))), SOPInstanceUID=hd.UID()))
    assert [each.author([original, edited]) for each in (original, edited)] == ["node", "person"]
    for sign in ({"ContentDate": "20990101"}, {"ContentCreatorName": "A"}, {"Manufacturer": "B"}):
        assert opened(changed(erased(as_of_0_1_0(dcmread(path))), **sign)).author() == "person"


def test_masks_that_an_editor_saved_unchanged_are_still_the_node_s(bench, opened):
    job = bench.run(series := slices())
    original, (mask,) = opened(job.read()), seg_masks(job.read())
    assert opened(drawn(series, {"Bright 1": mask})).author([original]) == "node"
    rewritten = drawn(series, {"Bright 1": mask})
    assert opened(changed(rewritten, SegmentSequence=job.read().SegmentSequence)).author() == "node"
    assert opened(drawn(series, {"Bright 1": np.roll(mask, 1, 0)})).author([original]) == "person"


def test_a_copy_under_another_label_or_on_another_grid_is_still_the_node_s(bench, opened):
    job = bench.run(series := slices())
    original, renamed, (mask,) = opened(job.read()), job.read(), seg_masks(job.read())
    renamed.SegmentSequence[0].SegmentLabel = "Tumour"
    assert opened(renamed).author() == "node"
    stack, flipped = frames(bench, series), slices(Geometry(FLIPPED))
    assert opened(drawn(flipped, {"A": mask[::-1, :, ::-1]})).author([original], stack) == "node"
    assert opened(drawn(flipped, {"A": mask})).author([original], stack) == "person"


def test_a_label_map_of_many_segments_is_held_in_memory_once(opened):
    geometry = Geometry(shape=(160, 160))
    stripes = np.broadcast_to(np.arange(160) // 4, (len(geometry.heights), 160, 160))
    masks = {f"Part {number}": stripes == number for number in range(40)}
    seg = opened(drawn(slices(geometry), masks, kind="LABELMAP"))
    tracemalloc.start()
    try:
        assert seg.digest
        assert tracemalloc.get_traced_memory()[1] < 10 * stripes.size
    finally:
        tracemalloc.stop()


def test_another_program_s_automatic_seg_is_no_person_s(opened):
    seg = drawn(slices(), {"blobs": blobs(Geometry())}, algorithm="AUTOMATIC")
    assert opened(seg).author() == "software"
