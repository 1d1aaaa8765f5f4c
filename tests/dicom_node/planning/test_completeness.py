from itertools import accumulate

import pytest

from kit.imaging import scanner_files
from kit.phantoms import Geometry, changed, enhanced, slices


def hold_of(bench, sources):
    (decision,) = bench.plan(sources)
    return decision.hold


@pytest.mark.parametrize("missing", [{12}, {1}, {23}, {5, 6, 7}, {5, 7}, {3, 5, 7, 9, 11, 13}])
def test_a_missing_slice_is_a_gap(bench, missing):
    kept = [each for index, each in enumerate(slices()) if index not in missing]
    assert "gap" in hold_of(bench, kept)


@pytest.mark.parametrize("missing", [{12}, {1}, {23}, {5, 7}])
def test_a_gap_shows_without_image_numbers(bench, missing):
    kept = [each for index, each in enumerate(slices(InstanceNumber=None)) if index not in missing]
    assert "gap" in hold_of(bench, kept)


@pytest.mark.parametrize(
    "steps", [[2.5] * 8 + [5] * 8, [4, 4, 4, 1.1, 7, 7, 7], [2, 3.5, 2.2, 4, 3, 2.6, 5, 2.4]]
)
def test_uneven_steps_are_no_gap(bench, steps):
    assert hold_of(bench, slices(Geometry(heights=tuple(accumulate([-30, *steps]))))) is None


def test_slices_numbered_in_the_order_of_acquisition_are_no_gap(bench):
    series = slices()
    for number, each in enumerate(series[::2] + series[1::2], 1):
        each.InstanceNumber = number
    assert hold_of(bench, series) is None


def test_a_stack_short_of_what_its_header_announces_is_held(bench):
    series = slices(ImagesInAcquisition=25)
    assert hold_of(bench, series) is None
    assert "only 20 of the 25" in hold_of(bench, series[:20])


def test_a_reformat_is_not_held_to_its_parents_count(bench):
    reformat = slices(ImagesInAcquisition=160, ImageType=["DERIVED", "SECONDARY", "REFORMATTED"])
    assert hold_of(bench, reformat) is None


@pytest.mark.parametrize(("name", "count"), [("mr-philips-t1-3d", 170), ("mr-siemens-t1-sag", 35)])
def test_a_real_transfer_that_stalls_is_held(bench, name, count):
    files = scanner_files(name)
    assert f"only 20 of the {count}" in hold_of(bench, files[:20])
    (late,) = bench.plan(files[:1])
    assert (late.hold.startswith("incomplete"), late.job.spec) == (True, None)


@pytest.mark.parametrize("late", [slice(24, 25), slice(10, 13)])
def test_late_slices_whose_fellows_are_gone_are_held(bench, late):
    assert hold_of(bench, slices()[late]).startswith("incomplete")


def test_the_parts_of_a_concatenation_are_one_stack_once_all_have_come(bench):
    series = slices()
    parts = [
        changed(enhanced(part), ConcatenationUID="1.2.3", InConcatenationTotalNumber=2)
        for part in (series[:13], series[13:])
    ]
    assert not bench.instances(parts)[0].is_whole
    assert "1 of the 2 parts" in hold_of(bench, parts[:1])
    assert hold_of(bench, parts) is None
