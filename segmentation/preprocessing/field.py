"""Find the circular field of view of a fundus photograph.

No one brightness threshold finds it: surrounds can be grey, white or written on, and part of the
retina can be darker than another camera's surround. So we take the outlines at many thresholds,
and look for the circle that most of their points agree on.
"""

from dataclasses import dataclass
from math import ceil, floor

import cv2
import numpy as np

SEARCH_SIDE = 400
LEVELS = (4, 7, 12, 20, 32, 50, 80, 128, 240)
TRIALS = 400
POINTS = 500
TOLERANCE = 1.5  # pixels, at the search size
ARCS = 72
MIN_ARCS = 10
PAPER = 250


@dataclass(frozen=True)
class Field:
    """A disc, cut to a box since many cameras crop its top and bottom. In pixels.

    The origin is the outer corner of the first pixel, so scaling an image scales these alike.
    """

    x: float
    y: float
    radius: float
    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def whole(cls, rows: int, columns: int) -> "Field":
        return cls(columns / 2, rows / 2, np.inf, 0, 0, columns, rows)

    @property
    def box(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    @property
    def width(self) -> float:
        if np.isinf(self.radius):
            return max(self.right - self.left, self.bottom - self.top)
        return 2 * self.radius

    def mask(self, rows: int, columns: int) -> np.ndarray:
        """The disc within the box, when the box is drawn at this size."""
        y = self.top + (np.arange(rows) + 0.5) * (self.bottom - self.top) / rows
        half = np.sqrt(np.maximum(self.radius**2 - (y - self.y) ** 2, 0))
        ends = (self.x - self.left + np.stack([-half, half])) * columns / (self.right - self.left)
        mask = np.zeros((rows, columns), bool)
        for row, start, stop in zip(mask, *ends.clip(0, columns).round().astype(int), strict=True):
            row[start:stop] = True
        return mask


def find_field(pixels: np.ndarray) -> Field:
    """The field of a uint8 (rows, columns, samples) image; all of it where no rim is seen."""
    rows, columns = pixels.shape[:2]
    step = -(-max(rows, columns) // SEARCH_SIDE)
    small = np.ascontiguousarray(pixels[step // 2 :: step, step // 2 :: step].transpose(2, 0, 1))
    if min(small.shape[1:]) < 16:
        return Field.whole(rows, columns)
    brightness = cv2.medianBlur(small.max(axis=0), 5)
    circle = _agreed_circle(*_outlines(brightness), min(brightness.shape))
    box = None if circle is None else _lit_box(brightness, *circle)
    if circle is None or box is None:
        return Field.whole(rows, columns)
    x, y = (circle[:2] * step + step // 2 + 0.5).tolist()
    radius = float(circle[2] - 0.5) * step  # outlines favour the dim side of the rim
    left, top, right, bottom = (edge * step for edge in box)
    left, right = max(left, ceil(x - radius)), min(right, floor(x + radius), columns)
    top, bottom = max(top, ceil(y - radius)), min(bottom, floor(y + radius), rows)
    return Field(x, y, radius, left, top, right, bottom)


def _outlines(brightness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points (n, 2) as x and y where a long outline runs along an edge, and their normals."""
    outlines = [
        outline[:, 0]
        for level in LEVELS
        for outline in cv2.findContours(
            (brightness > level).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE
        )[0]
        if len(outline) > min(brightness.shape) / 2
    ]
    points = np.concatenate([np.zeros((0, 2), np.int32), *outlines])
    x, y = points.T
    slopes = [cv2.Sobel(brightness, cv2.CV_32F, dx, 1 - dx, ksize=5)[y, x] / 48 for dx in (1, 0)]
    contrast = np.hypot(*slopes)
    slanted = np.abs(slopes).min(axis=0) > 0.03 * contrast  # else a frame outvotes the rim
    sharp = np.flatnonzero(slanted & (contrast > 2 + 0.15 * np.minimum(brightness[y, x], 128)))
    sharp = sharp[:: max(1, len(sharp) // POINTS)]
    return points[sharp].astype(np.float32), np.stack(slopes, 1)[sharp] / contrast[sharp, None]


def _agreed_circle(points: np.ndarray, normals: np.ndarray, side: int) -> np.ndarray | None:
    """RANSAC, with a fixed seed, then least squares on those that agree: x, y and radius."""
    if len(points) < MIN_ARCS:
        return None
    circles = _fit(points[np.random.default_rng(0).integers(len(points), size=(TRIALS, 3))])
    circles = circles[(circles[:, 2] > 0.2 * side) & (circles[:, 2] < 1.5 * side)]
    if not len(circles):
        return None
    circle = circles[_agreement(circles, points, normals).sum(axis=1).argmax()]
    for _ in range(2):
        rim = points[_agreement(circle[None], points, normals)[0]]
        angles = np.arctan2(*(rim - circle[:2]).T)
        if len(np.unique(np.floor(angles * ARCS / (2 * np.pi)))) < MIN_ARCS:
            return None
        circle = _fit(rim[None])[0]
    return circle


def _fit(points: np.ndarray) -> np.ndarray:
    """Least-squares circles, (sets, 3), through (sets, n, 2) points."""
    points = points.astype(np.float64)
    design = np.concatenate([2 * points, np.ones_like(points[..., :1])], axis=-1)
    squares = np.square(points).sum(axis=-1, keepdims=True)
    # The small ridge keeps points in a line from making the system singular.
    x, y, c = np.linalg.solve(design.mT @ design + 1e-6 * np.eye(3), design.mT @ squares)[..., 0].T
    return np.stack([x, y, np.sqrt(np.abs(c + x**2 + y**2))], axis=1).astype(np.float32)


def _agreement(circles: np.ndarray, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """(circles, points): whether the point is on the circle, with its edge running along it."""
    dx, dy = points[:, 0] - circles[:, :1], points[:, 1] - circles[:, 1:2]
    distance = np.sqrt(dx * dx + dy * dy)
    facing = np.abs(dx * normals[:, 0] + dy * normals[:, 1]) > 0.95 * distance
    return facing & (np.abs(distance - circles[:, 2:]) < TOLERANCE)


def _lit_box(
    brightness: np.ndarray, x: float, y: float, radius: float
) -> tuple[int, int, int, int] | None:
    """The box of the disc's pixels that differ from the surround; None if that isn't plain."""
    rows, columns = np.ogrid[: brightness.shape[0], : brightness.shape[1]]
    distance = np.sqrt(np.square(columns - x) + np.square(rows - y))
    ring = brightness[(distance > radius + 3) & (distance < radius + 8)]
    if not ring.size:
        return None
    if (ring < PAPER).mean() > 0.2:  # the rest is a white page on which the photograph lies
        ring = ring[ring < PAPER]
    surround = float(np.median(ring))
    spread = float(np.median(np.abs(ring - surround)))
    disc, contrast = distance < radius, np.abs(brightness - surround)
    typical = np.median(contrast[disc])
    spills = (np.abs(ring - surround) > 0.4 * typical).mean() > 0.25
    if spread > 6 or typical < 2 + 4 * spread or spills:
        return None
    lit = np.minimum(contrast, typical) * disc
    across, down = (lit.sum(axis) / np.maximum(disc.sum(axis), 1) for axis in (0, 1))
    right, bottom = (len(profile) - _band(profile[::-1]) for profile in (across, down))
    return _band(across), _band(down), right, bottom


def _band(profile: np.ndarray) -> int:
    """How many lines come before a sharp step out of the surround; a shadow has no such step."""
    outer = profile[: len(profile) // 2]
    before, after = np.maximum.accumulate(outer)[:-3], outer[3:]
    steps = np.where(after > 2 * before + 4, after - before, 0)
    if not steps.any():
        return 0
    start = int(steps.argmax())
    return start + int((outer[start:] > 0.75 * after[start]).argmax())
