import numpy as np

from segmentation.preprocessing.illumination import local_light


def test_sloping_light_is_followed_right_up_to_the_rim():
    rows, columns = np.indices((64, 64, 1), np.float32)[:2]
    cover = (np.hypot(rows - 32, columns - 32) < 30).astype(np.float32)
    light = 20 + 2 * rows + columns
    error = np.abs(local_light(light * cover, cover, 2.5) - light)
    assert error[cover > 0].max() < 0.7  # a blur is out by about 4 at the rim
