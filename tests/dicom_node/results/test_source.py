import numpy as np
import pytest
from pydicom import dcmread
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag

from kit.imaging import scanner_files
from kit.peers import Orthanc
from kit.phantoms import Geometry, photograph, save, slices

SMALL = Geometry(shape=(20, 20), spacing=(4, 4), heights=range(-30, 31, 12))
TYPE_2 = ["PatientName", "PatientID", "StudyDate", "StudyTime", "SeriesNumber"]
FAULTS = {
    "PatientBirthDate": (b"*** ", ""),
    "StudyDate": (b"2024.01.02", "20240102"),
    "StudyTime": (b"03:04:05", "030405"),
    "PatientSex": (b"female", "F"),
    "PatientAge": (b"43", None),
    "PatientWeight": (b"heavy ", None),
    "PregnancyStatus": (b"\0\0", None),
    "ProcedureCodeSequence": (b"", None),
    "AccessionNumber": (b"01234567890123456789", ""),
    "StudyID": (b"a\\b ", "a/b"),
    "StudyDescription": (b"line\r\n" + b"x" * 80, "line  " + "x" * 58),
    "ReferringPhysicianName": (b"A^B^C^D^E^F\\G ", "A^B^C^D^E"),
    "PatientName": (b"Madonna ", "Madonna"),
    "SpecificCharacterSet": (b"", "ISO_IR 100"),
}


def with_raw(source, folder, **values):
    """The source as a file in which these attributes hold exactly these bytes."""
    (path,) = save([source], folder)
    dataset = dcmread(path)
    for keyword, value in values.items():
        tag = Tag(keyword)
        dataset[tag] = RawDataElement(tag, dictionary_VR(tag), len(value), value, 0, False, True)
    dataset.set_original_encoding(False, True, dataset._character_set)
    dataset.save_as(path)
    return path


@pytest.mark.filterwarnings("ignore")
def test_invalid_values_are_repaired_blanked_or_dropped(bench):
    written, folder = {key: raw for key, (raw, _) in FAULTS.items()}, bench.new_folder()
    odd = {"SeriesNumber": b"-7.5", "Laterality": b"both", "SliceThickness": b"thin"}
    job = bench.run(
        [with_raw(each, folder, **written, **odd) for each in slices(SMALL)], overlay=True
    )
    for result in map(dcmread, job.paths()):
        assert {key: result.get(key) for key in FAULTS} == {k: v for k, (_, v) in FAULTS.items()}
    assert job.errors() == []


def test_missing_type_2_attributes_are_added_empty(bench):
    job = bench.run([photograph(**dict.fromkeys(TYPE_2))], bench.bundle(2), report=True)
    assert job.read().PatientBirthDate == job.read().AccessionNumber == ""
    assert job.errors() == []


def test_coarsely_rounded_geometry_is_written_validly(bench):
    series = slices(SMALL, ImageOrientationPatient=[0.707, 0.707, 0, -0.71, 0.705, 0.001])
    job = bench.run(series)
    written = job.read().SharedFunctionalGroupsSequence[0].PlaneOrientationSequence[0]
    cosines = written.ImageOrientationPatient
    np.testing.assert_allclose(cosines, series[0].ImageOrientationPatient, atol=0.003)
    assert max(len(str(cosine)) for cosine in cosines) <= 16
    assert job.errors() == []


@pytest.mark.parametrize("index", range(10))
def test_a_name_in_any_character_set_reads_back_the_same(bench, index):
    donor, folder = dcmread(scanner_files("charsets")[index]), bench.new_folder()
    raw = {"PatientName": donor.get_item("PatientName").value}
    series = slices(SMALL, SpecificCharacterSet=donor.SpecificCharacterSet)
    job = bench.run([with_raw(each, folder, **raw) for each in series], overlay=True)
    assert not str(donor.PatientName).isascii()
    assert {str(dcmread(path).PatientName) for path in job.paths()} == {str(donor.PatientName)}
    assert job.errors() == []


@pytest.mark.parametrize(
    ("term", "name"),
    [
        ("ISO_IR 144", "Константинов^Константин^Константинович"),
        ("ISO_IR 166", "ศรีสุวรรณรัตน์^ประเสริฐศักดิ์"),
        ("GB18030", "阿不都热合曼·买买提艾力^努尔买买提·阿不力克木"),
    ],
)
def test_a_plain_character_set_is_kept_so_that_a_long_name_stays_within_64_bytes(bench, term, name):
    job = bench.run([photograph(SpecificCharacterSet=term, PatientName=name)], bench.bundle(2))
    assert (job.read().SpecificCharacterSet, job.read().PatientName) == (term, name)
    assert job.errors() == []


@pytest.mark.parametrize("name", ["Öz^Émile".encode(), "O’Šea^Anne".encode("cp1252")])
def test_a_name_in_an_undeclared_character_set_reads_back_the_same(bench, name):
    source = with_raw(photograph(), bench.new_folder(), PatientName=name)
    job = bench.run([source], bench.bundle(2))
    assert str(job.read().PatientName) == str(dcmread(source).PatientName)
    assert job.errors() == []


@pytest.mark.filterwarnings("ignore")
def test_a_name_that_is_too_long_is_cut(bench):
    job = bench.run([photograph(PatientName="A" * 50 + "^" + "B" * 30)], bench.bundle(2))
    assert job.read().PatientName == "A" * 50 + "^" + "B" * 13
    assert job.errors() == []


@pytest.mark.filterwarnings("ignore")
def test_a_pacs_files_the_result_with_its_source_however_invalid_the_identifiers(bench, tmp_path):
    identifiers = [
        {"PatientID": b"7" * 70},
        {"PatientID": b"SITE\\007"},
        {"PatientID": "Ö12".encode()},
        {"StudyInstanceUID": b"1.02.003", "SOPInstanceUID": b"1.02.004"},
        {"StudyInstanceUID": b"1." + b"2" * 70},
    ]
    with Orthanc(tmp_path / "pacs") as pacs:
        for written in identifiers:
            source = with_raw(photograph(), bench.new_folder(), **written)
            paths = [source, *bench.run([source], bench.bundle(2), report=True).paths()]
            stored = [pacs.call("POST", "/instances", data=path.read_bytes()) for path in paths]
            assert len({each.json()["ParentStudy"] for each in stored}) == 1


def test_decimal_commas_and_a_stray_separator_read_as_the_numbers_meant(bench):
    series, folder = slices(Geometry(spacing=(2.5, 2.5))), bench.new_folder()
    careless = [with_raw(each, folder, PixelSpacing=b"2,5\\2,5\\") for each in series]
    assert bench.run(careless).outcome.measurements == bench.run(series).outcome.measurements


@pytest.mark.parametrize(
    ("name", "dimensions"),
    [
        ("mr-philips-t1-3d", 3),
        ("mr-ge-t1-part", 3),
        ("mr-siemens-gre-sag", 3),
        ("mr-siemens-pd-t2-part", 3),
        ("ct-ge-tilt-uneven", 3),
        ("seg-dcmqi-liver", 3),
        ("syntaxes-ct", 2),
        ("dx-no-geometry", 2),
        ("colour-patterns", 2),
    ],
)
def test_real_sources_give_valid_objects(bench, name, dimensions):
    bundle = bench.bundle(dimensions, spacing=4.0)
    route = {"unsuited": "segment", "overlay": True, "rtstruct": True}
    for decision in bench.plan(scanner_files(name), bundle, **route):
        job = bench.run_spec(decision.job.spec, bundle)
        assert job.read().NumberOfFrames == decision.frames
        assert job.errors() == []
