import numpy as np

from kit.bundles import tiny_manifest
from segmentation.plans import ComponentFilter
from segmentation.postprocessing import clean, filter_components, nested

SPACING = (2, 2, 2)


def three_cubes():
    """Of 8 mL with a hole, 1.7 mL but unsure, and 0.2 mL."""
    values = np.full((1, 12, 12, 30), -5, np.float32)
    values[0, 1:11, 1:11, 1:11], values[0, 5, 5, 5] = 4, -1
    values[0, 1:7, 1:7, 13:19] = 0.5
    values[0, 1:4, 1:4, 22:25] = 4
    return values


def kept(**rules):
    return (filter_components(three_cubes(), ComponentFilter(**rules), SPACING) > 0).sum()


def test_each_rule_drops_its_own_components():
    assert kept() == 999 + 216 + 27
    assert kept(least_ml=1) == 999 + 216
    assert kept(least_chance=0.7) == 999 + 27
    assert kept(least_chance=0.7, large_ml=1.5) == 999 + 216 + 27
    assert kept(solid=True) == 1000
    assert kept(least_segment_ml=9) == 999 + 216 + 27 and kept(least_segment_ml=10) == 0


def test_an_empty_result_is_faint_if_much_was_dropped():
    def faint(**rules):
        return clean(three_cubes(), tiny_manifest(dimensions=3, pieces=ComponentFilter(**rules)))

    assert faint(least_chance=0.99)
    assert not faint(least_chance=0.99, doubtful_ml=20)
    assert not faint(least_chance=0.7)


def test_a_part_stays_within_its_whole():
    segment = tiny_manifest(dimensions=3).segments[0]
    segments = [segment.model_copy(update={"values": v}) for v in [(1, 2), (2,), (3,)]]
    assert nested(np.array([[-1.0, 3], [2, 2], [2, 2]]), segments).tolist() == [
        [-1, 3],
        [-1, 2],
        [2, 2],
    ]
