import random
from copy import deepcopy

import pytest
from pydicom import uid

from kit.phantoms import CORONAL, SAGITTAL, Geometry, changed, enhanced, photograph, slices

ONE = {"SeriesInstanceUID": "1.2.3.4"}
PHASE = ["ORIGINAL", "PRIMARY", "P", "ND"]


def outcomes(decisions):
    return sorted((each.frames, each.job.spec is not None) for each in decisions)


def test_slices_in_any_order_are_one_stack_along_its_normal(bench):
    series = slices()
    (decision,) = bench.plan(random.Random(0).sample(series, len(series)))
    assert [each.sop_uid for each in decision.job.spec.sources[0].frames] == [
        s.SOPInstanceUID for s in series
    ]
    assert decision.hold is None


def test_rounding_and_per_slice_details_do_not_split_a_volume(bench):
    series = slices()
    for index, each in enumerate(series):
        each.ImageOrientationPatient = [1, f"{index * 1e-8:.8f}", 0, 0, 1, 0]
        changed(each, AcquisitionNumber=index, EchoTime=3 + index / 1000)
    series[3].ImageType = [*series[3].ImageType, "ADD"]
    assert outcomes(bench.plan(series)) == [(25, True)]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"EchoNumbers": 1}, {"EchoNumbers": 2}),
        ({"EchoTime": 10}, {"EchoTime": 90}),
        ({"InversionTime": 700}, {"InversionTime": 2500}),
        ({"ImageType": ["DERIVED", "PRIMARY", "W"]}, {"ImageType": ["DERIVED", "PRIMARY", "F"]}),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "M", "NORM"]}, {}),
        ({"ConvolutionKernel": "H30"}, {"ConvolutionKernel": "H70"}),
        ({"geometry": Geometry(SAGITTAL)}, {}),
    ],
)
def test_a_mixed_series_is_split(bench, first, second):
    parts = slices(**ONE, **first), slices(**ONE, **second)
    decisions = bench.plan([each for pair in zip(*parts, strict=True) for each in pair])
    found = [{frame.sop_uid for frame in each.job.spec.sources[0].frames} for each in decisions]
    assert found == [{each.SOPInstanceUID for each in part} for part in parts]
    assert [each.hold for each in decisions] == [None, None]
    assert decisions[0].job.key != decisions[1].job.key


def test_an_enhanced_object_is_split_by_echo_and_frame_type(bench):
    parts = slices(EchoTime=5), slices(EchoTime=20), slices(EchoTime=5, ImageType=PHASE)
    mixed = enhanced([each for trio in zip(*parts, strict=True) for each in trio])
    early, late, phase = bench.plan([mixed])
    assert [frame.number for frame in early.job.spec.sources[0].frames] == list(range(1, 76, 3))
    assert [frame.number for frame in late.job.spec.sources[0].frames] == list(range(2, 76, 3))
    assert phase.job.spec is None


@pytest.mark.parametrize("store", [list, lambda series: [enhanced(series)]], ids=["classic", "enh"])
def test_time_points_are_never_segmented(bench, store):
    series = slices(**ONE, TemporalPositionIndex=1) + slices(**ONE, TemporalPositionIndex=2)
    decisions = bench.plan(store(series), unsuited="segment")
    assert outcomes(decisions) == [(25, False)] * 2
    assert "one of 2 time points" in decisions[1].reason


@pytest.mark.parametrize(
    ("modality", "second", "expected"),
    [
        ("CT", range(-33, 40, 6), [(13, False)] * 2),
        ("CT", range(42, 115, 6), [(26, True)]),
        ("MR", range(-33, 40, 6), [(26, True)]),
    ],
    ids=["two phases", "two table positions", "interleaved slices"],
)
def test_acquisitions_that_share_no_position(bench, modality, second, expected):
    series = [
        each
        for n, heights in enumerate([range(-36, 37, 6), second], 1)
        for each in slices(Geometry(heights=heights), **ONE, Modality=modality, AcquisitionNumber=n)
    ]
    assert outcomes(bench.plan(series)) == expected


def test_two_whole_volumes_in_a_series_are_planned_alone(bench):
    volumes = [enhanced(slices(**ONE)), enhanced(slices(**ONE))]
    together = bench.plan(volumes)
    assert [each.job.key for each in together] == [
        bench.plan([each])[0].job.key for each in volumes
    ]
    assert outcomes(together) == [(25, True)] * 2


def test_a_reference_image_among_the_slices_is_set_apart(bench):
    reference = slices(Geometry(CORONAL, heights=(0,)), **ONE)
    assert outcomes(bench.plan(reference + slices(**ONE))) == [(1, False), (25, True)]


def test_an_object_without_pixels_among_the_slices_is_ignored(bench):
    series = slices()
    series.append(changed(deepcopy(series[0]), SOPInstanceUID="1.2.3", PixelData=None))
    (decision,) = bench.plan(series)
    assert (decision.frames, decision.hold) == (25, None)


def test_the_same_instance_twice_counts_once_and_gives_the_same_result(bench):
    series = slices()
    again = deepcopy(series[4])
    again.compress(uid.RLELossless, generate_instance_uid=False)
    (once,), (twice,) = bench.plan(series), bench.plan([*series, again])
    assert (twice.job.key, twice.job.spec.signature) == (once.job.key, once.job.spec.signature)
    assert twice.job.spec.sources[0].frames[4].path.name == "00025"


def test_a_slice_repeated_under_a_new_uid_holds_the_stack(bench):
    series = slices()
    (decision,) = bench.plan([*series, changed(deepcopy(series[4]), SOPInstanceUID="1.2.3")])
    assert decision.frames == 25
    assert "two images" in decision.hold


def test_late_slices_keep_the_key_and_change_the_fingerprint(bench):
    series = slices()
    (early,), (late,) = bench.plan(series[:20]), bench.plan(series)
    assert early.job.key == late.job.key
    assert early.job.spec.signature != late.job.spec.signature


@pytest.mark.parametrize(
    "correction",
    [{"PatientID": "RIGHT"}, {"PatientName": "Right^Name"}, {"StudyInstanceUID": "1.9"}],
)
def test_a_correction_is_a_mix_until_it_is_whole_and_then_a_new_stack(bench, correction):
    series = slices()
    corrected = [changed(deepcopy(each), **correction) for each in series]
    (old,), (mixed,) = bench.plan(series), bench.plan(series + corrected[:10])
    (new,) = bench.plan(series + corrected)
    assert ("mixes patients" in mixed.hold, mixed.job.spec) == (True, None)
    assert new.hold is None
    assert new.job.key != old.job.key
    assert new.job.spec.signature != old.job.spec.signature


def test_the_same_instances_in_another_series_give_another_result(bench):
    series = slices()
    (before,), (moved,) = bench.plan(series), bench.plan([changed(each, **ONE) for each in series])
    assert before.job.spec.signature != moved.job.spec.signature


@pytest.mark.filterwarnings("ignore")
def test_an_absurd_number_of_frames_is_refused_with_a_count_that_can_be_stored(bench):
    (decision,) = bench.plan([photograph(NumberOfFrames="1e30")])
    assert (decision.job.failed, decision.frames) == (True, 2**31 - 1)


def test_two_patients_at_the_same_positions_are_a_mix(bench):
    (decision,) = bench.plan(slices(**ONE) + slices(**ONE, PatientID="OTHER"))
    assert decision.job.spec is None


def test_both_eyes_in_one_series_are_a_stack_each(bench):
    eyes = [photograph(**ONE, ImageLaterality=side) for side in "RL"]
    assert outcomes(bench.plan(eyes, bench.bundle(2))) == [(1, True)] * 2


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"ImagePositionPatient": None}, "no usable position"),
        ({"ImagePositionPatient": [1, 2]}, "no usable position"),
        ({"ImageOrientationPatient": [0] * 6}, "no usable position"),
        ({"ImageOrientationPatient": [1, 0, 0, 1, 0, 0]}, "no usable position"),
        ({"PixelSpacing": [0, 0]}, "no usable position"),
        ({"PixelSpacing": ["1e-200", "1e-200"]}, "no usable position"),
        ({"ImagePositionPatient": ["1e300", 0, 0]}, "no usable position"),
        ({"FrameOfReferenceUID": ""}, "no frame of reference"),
    ],
)
def test_unsound_geometry_is_skipped_with_the_reason(bench, fault, reason):
    (decision,) = bench.plan(slices(**fault), unsuited="segment")
    assert (decision.job.spec, decision.job.failed) == (None, False)
    assert reason in decision.reason
