"""Shapes of known size, drawn on grids of every kind."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from kit.bundles import tiny_manifest
from kit.phantoms import CORONAL, SAGITTAL, Geometry
from segmentation.measurement.measure import measure
from segmentation.volume import Volume

SEGMENT = tiny_manifest(dimensions=3).segments[0]
FINE = Geometry(spacing=(1, 1), shape=(90, 90), heights=range(-44, 45))
OBLIQUE = tuple(Rotation.from_euler("xyz", (35, 20, 50), degrees=True).as_matrix()[:2])
GRIDS = {
    "axial": FINE,
    "anisotropic": Geometry(spacing=(0.6, 1.1), shape=(150, 80), heights=range(-44, 45, 4)),
    "sagittal": replace(FINE, axes=SAGITTAL),
    "coronal, backwards": replace(FINE, axes=CORONAL, heights=range(44, -45, -1)),
    "oblique": replace(FINE, axes=OBLIQUE),
    "sheared": replace(FINE, shape=(120, 90), tilt=0.4),
    "gantry tilt, uneven": replace(
        FINE,
        axes=((1, 0, 0), (0, 0.94, -0.3412)),
        shape=(130, 90),
        heights=(*range(-44, 0), *np.arange(0, 45, 1.5)),
        tilt=-0.363,
    ),
}


def ellipsoid(points, radii, centre=(0, 0, 0), turn=(0, 0, 0)):
    own = (points - centre) @ Rotation.from_euler("xyz", turn, degrees=True).as_matrix()
    return np.linalg.norm(own / radii, axis=-1) < 1


def volume_on(geometry, voxels):
    along, down = np.array(geometry.axes, float) * np.array(geometry.spacing)[::-1, None]
    return Volume(voxels[None].astype(np.float32), geometry.origins, down, along)


def measured(geometry, mask, *asked, image=None):
    segment = SEGMENT.model_copy(update={"measurements": asked})
    volume = volume_on(geometry, mask if image is None else image)
    return measure([segment], [mask], volume)[0]


@pytest.mark.parametrize("grid", GRIDS.values(), ids=GRIDS)
def test_diameters_are_axial_in_the_patient_on_any_grid(grid):
    """The ellipsoid is longest from head to foot, which no axial diameter may show."""
    mask = ellipsoid(grid.points, (20, 12, 32), centre=(3.3, -2.1, 0.4), turn=(0, 0, 30))
    found = measured(grid, mask, "diameters")
    assert found.size == pytest.approx(4 / 3 * np.pi * 20 * 12 * 32 / 1000, rel=0.01)
    assert found.diameters.lengths == pytest.approx((40, 24), abs=1)
    long, short = (end - start for start, end in vars(found.diameters).values())
    assert (long[2], short[2], long @ short) == pytest.approx((0, 0, 0), abs=1e-6)
    assert np.degrees(np.arctan(long[1] / long[0])) == pytest.approx(30, abs=10)


def test_the_short_axis_ends_on_the_outline():
    """A box of 40 by 20 mm is 36 mm wide across its diagonal, but no line in it is."""
    mask = (np.abs(FINE.points) < (20, 10, 5)).all(axis=-1)
    found = measured(FINE, mask, "diameters").diameters
    assert found.lengths == pytest.approx((44.7, 22.4), abs=0.6)
    assert found.level == 0


@pytest.mark.parametrize("grid", GRIDS.values(), ids=GRIDS)
def test_one_voxel_at_the_edge_can_be_measured(grid):
    mask = np.zeros(grid.points.shape[:3], bool)
    mask[0, 0, 0] = True
    long, short = measured(grid, mask, "diameters").diameters.lengths
    assert 0.5 <= short <= long <= 1.5


def test_lesions_are_counted_and_the_largest_by_volume_is_measured():
    points = FINE.points
    mask = ellipsoid(points, (10, 10, 10), (-20, 0, 0)) | ellipsoid(points, (2, 30, 2), (20, 0, 0))
    mask |= ellipsoid(points, (3, 3, 3), (0, 20, 0))
    mask[0, 0, 0] = mask[1, 1, 1] = True  # a speck
    found = measured(FINE, mask, "lesions", "diameters")
    assert found.lesions == 3
    assert found.diameters.lengths == pytest.approx((20, 20), abs=1)


@pytest.mark.parametrize(
    ("centres", "largest", "all_of_them"),
    [
        ([(7, -22, 0)], "left", "left"),
        ([(-7, -22, 0)], "right", "right"),
        ([(0, 10, 0)], "bilateral", "bilateral"),
        ([(-12, 0, 0), (12, 0, 0)], "right", "bilateral"),
    ],
)
@pytest.mark.parametrize(("turn", "radii"), [(25, (26, 36, 30)), (-25, (26, 36, 30)), (0, 34)])
def test_the_side_is_that_of_a_body_which_lies_turned_and_off_centre(
    centres, largest, all_of_them, turn, radii
):
    grid = Geometry(SAGITTAL, shape=(50, 50), heights=range(-120, 0, 2))
    own = (grid.points - (70, 5, 0)) @ Rotation.from_euler("z", turn, degrees=True).as_matrix()
    mask = np.any([ellipsoid(own, 6 - at, centre) for at, centre in enumerate(centres)], axis=0)
    found = measured(grid, mask, "side", image=ellipsoid(own, radii) + 3.0 * mask)
    assert (found.largest_side, found.side) == (largest, all_of_them)


def test_only_what_is_asked_for_and_is_there_is_measured():
    mask = ellipsoid(FINE.points, (5, 5, 5))
    plain = measured(FINE, mask)
    assert (plain.unit, plain.lesions, plain.side, plain.diameters) == ("mL", None, None, None)
    empty = measured(FINE, ~mask & mask, "lesions", "side", "diameters")
    assert (empty.size, empty.lesions, empty.side, empty.diameters) == (0, 0, None, None)


@pytest.mark.parametrize(("gap", "lesions"), [(2, 1), (8, 2)])
def test_the_fragments_of_a_rim_are_one_lesion(gap, lesions):
    points = FINE.points
    rim = ellipsoid(points, (15, 15, 15)) & ~ellipsoid(points, (12, 12, 12))
    assert measured(FINE, rim & (np.abs(points[..., 0]) > gap / 2), "lesions").lesions == lesions


def test_a_speck_across_the_midline_does_not_make_a_lesion_bilateral():
    points = FINE.points
    mask = ellipsoid(points, (6, 6, 6), (15, 0, 0)) | ellipsoid(points, (1, 1, 1), (-15, 0, 0))
    found = measured(FINE, mask, "lesions", "side", image=ellipsoid(points, (30, 35, 25)) + 0.0)
    assert (found.lesions, found.side) == (1, "left")


def test_a_photographs_lesions_are_counted():
    mask = np.zeros((1, 10, 20), bool)
    mask[0, 2:4, 2:4] = mask[0, 7, 15] = True
    segment = SEGMENT.model_copy(update={"measurements": ("lesions",)})
    (found,) = measure([segment], [mask], np.zeros((10, 20, 3)))
    assert (found.size, found.unit, found.lesions) == (2.5, "%", 2)
