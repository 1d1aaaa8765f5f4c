"""What the contrast generator reads of a series: a few filters' answers at points all over it."""

import numpy as np

from segmentation.resampling import blurred

POINTS = 16_384
FEATURES = 10


def texture_points(series: np.ndarray) -> np.ndarray:
    """float32 (POINTS, FEATURES), from a normalised (z, y, x) series whose background is lowest.

    Each point has its level; how it stands out at three scales; how rough its surroundings are;
    how deep it lies; and where, from the centre. Together they tell which tissues are bright.
    """
    coarse = series[::2, ::2, ::2]
    inside = (coarse > coarse.min()) | (coarse.min() == coarse.max())
    cover = inside.astype(np.float32)

    def local_mean(values: np.ndarray, sigma: float) -> np.ndarray:
        sigmas = np.full(3, sigma)
        return blurred(values * cover, sigmas) / (blurred(cover, sigmas) + 1e-4)

    fine = blurred(series, np.ones(3))[::2, ::2, ::2]
    middle, broad = local_mean(coarse, 1.2), local_mean(coarse, 5)
    roughness = local_mean(np.abs(coarse - fine), 1)
    depths = [2 * blurred(cover, np.full(3, sigma)) - 1.5 for sigma in (1.0, 4.0)]
    maps = [coarse, 3 * (coarse - fine), 2 * (coarse - middle), middle - broad, 5 * roughness]

    places = np.argwhere(inside)
    places = places[np.resize(np.random.default_rng(0).permutation(len(places)), POINTS)]
    offsets = (places - places.mean(axis=0)) / (places.std(axis=0) + 1)
    offsets[:, 2] = np.abs(offsets[:, 2])
    answers = [values[tuple(places.T)] for values in (*maps, *depths)]
    return np.column_stack([*answers, offsets]).astype(np.float32)
