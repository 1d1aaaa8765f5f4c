"""Which of a study's series is used as which input."""

from dataclasses import replace

import pytest

from dicom_node.planning.plan import jobs_of
from kit.needs import shared_data
from kit.phantoms import Geometry, slices
from kit.studies import SMALL, images_in, series_of, series_uids, study_of

FINE = replace(SMALL, heights=range(-36, 37, 3))
EITHER_T1 = ("t1", "t1ce")


def named(name):
    return {"SeriesDescription": name}


def timed(repetition, echo, inversion=None, **more):
    timings = {"RepetitionTime": repetition, "EchoTime": echo, "InversionTime": inversion}
    return named(None) | timings | more


@pytest.fixture
def plan(bench):
    return lambda *series: bench.plan(images_in(*series), bench.study_bundle())


@pytest.mark.parametrize(
    ("header", "inputs"),
    [
        (timed(9000, 120, 2500), ("flair",)),
        (timed(4800, 340, 1650), ("flair",)),
        (timed(10000, 140, ScanningSequence="IR"), ("flair",)),
        (timed(4000, 98), ("t2",)),
        (timed(4000, 98, ContrastBolusAgent="Dotarem"), ("t2",)),
        (timed(500, 9), EITHER_T1),
        (timed(2300, 3, 900), EITHER_T1),
        (timed(2000, 24, 860, ContrastBolusAgent="Dotarem"), ("t1ce",)),
        (timed(500, 9, ContrastBolusAgent="NONE"), ("t1",)),
        (timed(9000, 120) | named("FLAIR"), ("flair",)),
        (timed(500, 9) | named("FLAIR"), ("flair", *EITHER_T1)),
        (named("t2_tirm_tra_dark-fluid"), ("flair",)),
        (named("sT2W_3D"), ("t2",)),
        (named("Ax T1 FLAIR"), ("t1",)),
        (named("MPRAGE mit KM"), ("t1ce",)),
        (timed(4000, 98, ProtocolName="BRAIN MRA DTI", ScanningSequence="SE"), ("t2",)),
        (timed(9000, 120, ProtocolName="Ax Flair"), ("flair",)),
        (named("Series 5"), ()),
        (named(None) | {"ContrastBolusAgent": "Dotarem"}, ("t1ce", "flair", "t2")),
    ],
)
def test_what_a_header_allows_a_lone_series_to_be(plan, header, inputs):
    (planned,) = plan(slices(Geometry(heights=(0, 3)), **header))
    assert planned.job.spec.sources[0].inputs == inputs
    assert planned.input == (inputs[0] if len(inputs) == 1 else None)


@pytest.mark.parametrize(
    "header",
    [
        timed(3000, 12),
        timed(5000, 70, 160),
        timed(28, 20, ScanningSequence="GR", FlipAngle=15),
        timed(23, 3.5) | named("3D TOF SPGR"),
        timed(23, 3.5, ProtocolName="TOF_3D_multi-slab"),
        named("t2_swi_tra"),
        named("Ax T2* GRE"),
        named("t2_ciss3d"),
    ],
)
def test_a_sequence_that_is_none_of_the_inputs_is_skipped(plan, header):
    (planned,) = plan(slices(SMALL, **header))
    assert planned.job.spec is None and "no input for" in planned.reason


@pytest.mark.parametrize(
    ("name", "numbers"),
    [
        ("glioma-ge", {"t1ce": "9", "flair": "5", "t2": "4", "t1": "6"}),
        ("after-surgery-siemens", {"t1ce": "11", "flair": "36468", "t2": "37870", "t1": "26401"}),
    ],
)
def test_real_studies(bench, name, numbers):
    files = sorted(shared_data(f"studies/{name}").rglob("*.dcm"))
    stacks = bench.plan(files, bench.study_bundle())
    assert {each.input: each.stack.first.instance.path.parent.name for each in stacks} == numbers
    (job,) = jobs_of(stacks)
    assert job.is_complete and not job.spec.foreseen_holds


@pytest.mark.parametrize(
    ("better", "worse"),
    [
        ({"geometry": FINE}, {}),
        ({}, {"geometry": FINE, "ImageType": ["DERIVED", "SECONDARY"]}),
        ({}, {"geometry": replace(SMALL, heights=range(-9, 10))}),
        ({}, {"ImagesInAcquisition": 30, "SeriesNumber": 9}),
        ({"SeriesNumber": 9}, {}),
    ],
    ids=["finest", "original", "no slab", "whole", "repeated"],
)
def test_the_best_series_is_used_and_the_other_is_told_why_not(plan, better, worse):
    second, first = plan(series_of("flair", **worse), series_of("flair", **better))
    assert (first.input, second.input, first.hold) == ("flair", None, None)
    assert "not used" in second.reason and second.job is first.job


def test_an_incomplete_series_that_would_have_been_used_holds_the_result(plan):
    whole, finer = plan(series_of("flair"), series_of("flair", FINE, ImagesInAcquisition=30))
    assert (whole.input, finer.input) == ("flair", None) and "25 of the 30" in whole.hold


def test_a_late_slice_of_an_input_has_a_job_of_its_own_and_holds_the_study(plan):
    flair, late = plan(series_of("flair"), series_of("t2")[7:8])
    assert late.job.spec is None and flair.job.spec and "series 2: incomplete" in flair.hold


def test_a_series_with_a_stray_image_holds_the_study_of_most_of_its_images(plan):
    mixed = series_of("t2")
    mixed[0].PatientID = "OTHER"
    flair, mix = plan(series_of("flair"), mixed)
    assert mix.job.spec is None and "mixes patients" in flair.hold


def test_series_that_say_nothing_go_to_the_worker_only_while_an_input_is_open(plan):
    study = study_of("t1ce", "flair", "t2", "unnamed", "t1")
    assert "not used" in plan(*study.values())[3].reason
    del study["t1"]
    *_, unnamed = plan(*study.values())
    assert "from its pixels" in unnamed.reason and len(unnamed.job.spec.sources) == 4
    assert not unnamed.job.is_complete


def test_two_t1s_that_say_nothing_of_contrast_are_told_apart_by_the_worker(plan):
    first, _ = plan(series_of("t1"), series_of("t1"))
    assert [source.inputs for source in first.job.spec.sources] == [EITHER_T1] * 2


def test_a_study_with_no_names_or_timings_is_one_job_of_all_its_series(bench):
    study = {kind: series_of("unnamed", ImageType=["DERIVED", "SECONDARY"]) for kind in "abcd"}
    job = bench.run(images_in(*study.values()), bench.study_bundle())
    assert len(job.spec.sources) == len(series_uids(study)) == 4
    assert len(job.outcome.inputs) + len(job.outcome.left_out) == 4
