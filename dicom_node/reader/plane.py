"""Where a frame lies in the patient, in millimetres along the left, posterior, superior axes."""

from dataclasses import dataclass
from math import hypot

Vector = tuple[float, ...]

COSINE_TOLERANCE = 0.01
FINEST_MM, FARTHEST_MM = 1e-5, 1e6  # no scanner's spacing or position is beyond these


def dot(first: Vector, second: Vector) -> float:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]


@dataclass(frozen=True)
class Plane:
    """DICOM's Image Position, Image Orientation (along a row, then down a column) and Pixel
    Spacing (between rows, then between columns)."""

    position: Vector
    orientation: Vector
    spacing: Vector

    @property
    def is_sound(self) -> bool:
        if (len(self.position), len(self.orientation), len(self.spacing)) != (3, 6, 2):
            return False
        along, down = self.orientation[:3], self.orientation[3:]
        errors = (hypot(*along) - 1, hypot(*down) - 1, dot(along, down))
        return (
            min(self.spacing) >= FINEST_MM
            and max(map(abs, (*self.position, *self.spacing))) <= FARTHEST_MM
            and max(map(abs, errors)) < COSINE_TOLERANCE
        )

    @property
    def normal(self) -> Vector:
        ax, ay, az, dx, dy, dz = self.orientation
        return (ay * dz - az * dy, az * dx - ax * dz, ax * dy - ay * dx)

    @property
    def name(self) -> str:
        """The standard plane that it is nearest to."""
        leaning = list(map(abs, self.normal))
        return ("sagittal", "coronal", "axial")[leaning.index(max(leaning))]

    @property
    def row_step(self) -> Vector:
        return tuple(cosine * self.spacing[0] for cosine in self.orientation[3:])

    @property
    def column_step(self) -> Vector:
        return tuple(cosine * self.spacing[1] for cosine in self.orientation[:3])
