"""The unit of work: one photograph, or the frames of a series that form one volume."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from statistics import median

from dicom_node.reader import limits
from dicom_node.reader.frame import Frame
from dicom_node.reader.instance import Instance, patient_and_study
from dicom_node.reader.plane import dot


@dataclass(frozen=True, eq=False)
class Stack:
    """Frames that belong together, in order along their normal if they have one.

    Attributes:
        traits: What sets the stack apart from others in its series.
        series: All the frames that were planned together with these.
        flaw: Why the frames can never be segmented.
        doubled: How many positions had a further image, of which the last received was kept.
    """

    frames: tuple[Frame, ...]
    traits: tuple[object, ...]
    series: "Series"
    flaw: str | None = None
    doubled: int = 0

    @property
    def first(self) -> Frame:
        return self.frames[0]

    @property
    def dimensions(self) -> int:
        return 3 if len(self.frames) > 1 else 2

    @cached_property
    def instances(self) -> tuple[Instance, ...]:
        return tuple(dict.fromkeys(frame.instance for frame in self.frames))

    @cached_property
    def heights(self) -> list[float]:
        """Each frame's position along the normal, in millimetres."""
        planes = [frame.plane for frame in self.frames if frame.plane]
        normal = planes[0].normal if planes else ()
        return [dot(plane.position, normal) for plane in planes]

    @cached_property
    def step(self) -> float:
        """The usual distance between its slices, or a lone one's thickness, in millimetres."""
        steps = [abs(after - before) for before, after in pairwise(self.heights)]
        return median(steps) if steps else abs(self.first.number("SliceThickness") or 0)

    @property
    def summary(self) -> str:
        """What tells it from the other stacks of its series, such as "axial, TE 92 ms"."""
        first = self.first
        parts = [
            first.plane and first.plane.name,
            first.echo_time and f"TE {first.echo_time:.3g} ms",
            first.component.lower(),
            *first.flavours,
        ]
        return ", ".join(part for part in parts if isinstance(part, str) and part)

    @property
    def excess(self) -> str | None:
        """Why the stack, or an object in it, is past a limit."""
        own = limits.excess(len(self.frames), *self.first.instance.frame_shape)
        return next((each.excess for each in self.instances if each.excess), own)


@dataclass(frozen=True, eq=False)
class Series:
    """What a stack needs to know of the frames around it."""

    frames: tuple[Frame, ...]

    @cached_property
    def mixes_patients(self) -> bool:
        return len({patient_and_study(frame.instance.identity) for frame in self.frames}) > 1

    @cached_property
    def planes(self) -> int:
        """How many of the axial, coronal and sagittal planes its frames are nearest to."""
        return len({frame.plane.name for frame in self.frames if frame.plane})

    @cached_property
    def has_diffusion(self) -> bool:
        return any(frame.b_value for frame in self.frames)

    @cached_property
    def objects(self) -> int:
        return len({frame.instance for frame in self.frames})

    @cached_property
    def is_parallel(self) -> bool:
        normals = [frame.plane.normal for frame in self.frames if frame.plane]
        return all(abs(dot(normal, normals[0])) > 0.9999 for normal in normals)
