import numpy as np
import pytest

from segmentation.volume import Volume
from training.metrics import dice, hd95

EMPTY = np.zeros((12, 12, 12), bool)
VOLUME = Volume.from_affine(EMPTY[None], np.diag([5.0, 1, 1, 1]))


def slab(first, last):
    mask = EMPTY.copy()
    mask[first:last, 2:10, 2:10] = True
    return mask


def test_dice():
    assert dice(slab(0, 4), slab(2, 6)) == 50
    assert dice(EMPTY, slab(2, 6)) == 0
    assert dice(EMPTY, EMPTY) == 100


def test_hd95_is_in_millimetres_and_symmetric():
    assert hd95(slab(2, 4), slab(2, 6), VOLUME) == pytest.approx(10)
    assert hd95(slab(2, 6), slab(2, 4), VOLUME) == pytest.approx(10)
    assert hd95(EMPTY, EMPTY, VOLUME) == 0
    assert np.isnan(hd95(EMPTY, slab(2, 6), VOLUME))
