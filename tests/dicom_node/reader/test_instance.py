import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydicom import uid

from dicom_node.planning.spec import JobSpec
from dicom_node.reader.errors import UnreadableError
from dicom_node.reader.instance import read_instance
from kit.phantoms import Geometry, enhanced, photograph, save, slices

SMALL = Geometry(shape=(8, 8), heights=(0, 3, 6))


def test_only_slices_wait_for_their_series(bench):
    sources = [slices()[0], enhanced(slices()), photograph(), slices(Modality="SEG")[0]]
    assert [each.is_whole for each in bench.instances(sources)] == [False, True, True, True]


def test_a_file_without_preamble_is_read(tmp_path):
    source = photograph()
    del source.file_meta
    source.save_as(tmp_path / "old", implicit_vr=True)
    assert read_instance(tmp_path / "old").sop_uid == source.SOPInstanceUID


@pytest.mark.parametrize("content", [b"", b"hello", b"\0" * 128 + b"DICM", b"\x08\0\x16\0\xff"])
def test_what_is_not_an_object_is_unreadable(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(UnreadableError):
        read_instance(tmp_path / "file")


@pytest.mark.parametrize(
    ("header", "reason"),
    [
        ({"PixelData": None}, "no pixel data"),
        ({"Rows": None}, "rows and columns"),
        ({"StudyInstanceUID": None}, "Study Instance UID"),
        ({"SeriesInstanceUID": "1.2\\3"}, "not a UID"),
        ({"Rows": 60000, "Columns": 60000}, "past the limit"),
        ({"NumberOfFrames": 2**31 - 1}, "past the limit"),
        ({"Rows": 512, "Columns": 512, "NumberOfFrames": 2049}, "past the limit"),
    ],
)
def test_a_broken_or_oversized_header_fails_in_planning(bench, header, reason):
    (decision,) = bench.plan([photograph(**header)], bench.bundle(2))
    assert (decision.job.failed, decision.job.spec) == (True, None)
    assert reason in decision.reason


def test_the_largest_stack_is_taken_and_one_more_slice_is_refused(bench):
    series = slices(Geometry(shape=(2, 2), heights=range(33)), Rows=4096, Columns=4096)
    assert bench.plan(series[:32])[0].job.spec
    assert "2,048 slices of 512×512" in bench.plan(series)[0].reason


def test_a_spec_survives_json_and_names_no_patient(bench):
    (planned,) = bench.plan(slices())
    stored = planned.job.spec.model_dump_json()
    assert JobSpec.model_validate_json(stored) == planned.job.spec
    assert "phantom" not in stored.lower()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
@settings(
    max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(st.booleans(), st.lists(st.tuples(st.integers(132, 2000), st.integers(0, 255)), max_size=6))
def test_a_damaged_header_gives_a_reason_and_never_a_crash(bench, syntax, whole, damage):
    sources = [enhanced(slices(SMALL))] if whole else slices(SMALL)
    sources[0].file_meta.TransferSyntaxUID = syntax
    paths = save(sources, bench.new_folder())
    content = bytearray(paths[0].read_bytes())
    for offset, byte in damage:
        content[offset % len(content)] = byte
    paths[0].write_bytes(content)
    try:
        assert all(decision.reason for decision in bench.plan(paths))
    except UnreadableError as error:
        assert "\n" not in str(error)
