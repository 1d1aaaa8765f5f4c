import numpy as np
import pytest

from segmentation.identification import assign
from segmentation.plans import StudyLimits
from segmentation.segmenter import Candidate

NAMES = ("t1ce", "flair", "t2", "t1")
T1CE, FLAIR, T2, T1 = 0.01 + 0.95 * np.eye(4)
NONE = np.array([0.2, 0.02, 0.02, 0.02])
LIMITS = StudyLimits(least_probability=0.02, greatest_unknown=0.5)


def assigned(*series):
    """Each series is what its header allows, and the probabilities from its code."""
    candidates = [Candidate(None, tuple(header.split())) for header, _ in series]
    return assign(candidates, np.array([p for _, p in series]), NAMES, LIMITS)


def test_series_whose_headers_say_nothing_are_used_as_their_codes_say():
    result = assigned(("", T2), ("", T1), ("", FLAIR), ("", T1CE))
    assert list(result.inputs.items()) == [("t1ce", 3), ("flair", 2), ("t2", 0), ("t1", 1)]
    assert not result.doubts and not result.left_out


def test_the_code_decides_within_what_the_header_allows():
    assert assigned(("t1 t1ce", [0.3, 0.6, 0, 0.05])).inputs == {"t1ce": 0}


def test_two_series_that_both_look_like_a_t1_are_told_apart():
    assert assigned(("", [0.05, 0, 0, 0.9]), ("", [0.35, 0, 0, 0.6])).inputs == {"t1ce": 1, "t1": 0}


def test_a_header_outranks_a_code_and_the_first_of_equals_wins():
    result = assigned(("", FLAIR), ("flair", [0.4, 0.5, 0, 0]), ("flair", FLAIR))
    assert result.inputs == {"flair": 1}
    assert set(result.left_out.values()) == {"another series is the better flair"}


def test_a_header_that_the_pixels_contradict_is_doubted():
    result = assigned(("t1ce", T2), ("flair", FLAIR))
    assert [(d.code, d.message) for d in result.doubts] == [
        ("wrong-sequence", "the series taken as t1ce looks like t2")
    ]


def test_an_unknown_sequence_is_left_out_or_doubted_if_it_is_all_there_is():
    beside = assigned(("", NONE), ("flair", FLAIR))
    assert beside.inputs == {"flair": 1} and not beside.doubts
    assert "no known sequence" in beside.left_out[0]
    alone = assigned(("", NONE))
    assert list(alone.inputs.values()) == [0] and alone.doubts


@pytest.mark.parametrize("seed", range(30))
def test_each_series_is_used_once_as_its_header_allows_or_has_a_reason(seed):
    rng = np.random.default_rng(seed)
    headers = rng.choice(["", "", "t1 t1ce", *NAMES], rng.integers(1, 8))
    result = assigned(*((header, rng.dirichlet([0.2] * 5)[:4]) for header in headers))
    assert result.inputs
    assert sorted([*result.inputs.values(), *result.left_out]) == list(range(len(headers)))
    assert all(name in (headers[at].split() or NAMES) for name, at in result.inputs.items())
    assert set(headers) & set(NAMES) <= set(result.inputs)
