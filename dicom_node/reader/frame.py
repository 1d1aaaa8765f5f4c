"""One frame of an image, read alike whether its object is classic or enhanced."""

from dataclasses import dataclass, field
from functools import cached_property

from dicom_node.reader.header import Attribute, Header, tag_of
from dicom_node.reader.instance import Instance
from dicom_node.reader.plane import Plane

# These functional groups describe other images.
REFERENCES = frozenset(
    tag_of(keyword)
    for keyword in (
        "ReferencedImageSequence",
        "DerivationImageSequence",
        "ConversionSourceAttributesSequence",
    )
)
COMPONENTS = {
    "PHASE": {"P", "PHASE", "PHASE MAP", "PHASE_MAP", "SW_P"},
    "IMAGINARY": {"I", "IMAGINARY"},
    "REAL": {"R", "REAL"},
}
# Words of Image Type that name a different picture of the same anatomy.
FLAVOURS = frozenset(
    {"LOCALIZER", "W", "WATER", "F", "FAT", "IP", "IN_PHASE", "OP", "OPP_PHASE", "OUT_PHASE"}
)
GE_COMPONENTS: dict[float | None, str] = {1: "PHASE", 2: "REAL", 3: "IMAGINARY"}


@dataclass(frozen=True, eq=False)
class Frame:
    """`index` counts from 0. `own` and `shared` map a tag to the functional group holding it."""

    instance: Instance
    index: int = 0
    own: dict[int, Header] = field(default_factory=dict)
    shared: dict[int, Header] = field(default_factory=dict)

    @property
    def is_undescribed(self) -> bool:
        """Whether it has no place for want of the functional groups that its object lists."""
        listed = "PerFrameFunctionalGroupsSequence" in self.instance.header
        return listed and not self.own and self.plane is None

    def holder(self, attribute: Attribute) -> Header:
        """The data set whose value of this attribute applies to the frame."""
        tag = tag_of(attribute)
        return self.own.get(tag, self.shared.get(tag, self.instance.header))

    def texts(self, attribute: Attribute) -> list[str]:
        return self.holder(attribute).texts(attribute)

    def text(self, attribute: Attribute) -> str:
        return self.holder(attribute).text(attribute)

    def numbers(self, attribute: Attribute) -> tuple[float, ...]:
        return self.holder(attribute).numbers(attribute)

    def number(self, attribute: Attribute) -> float | None:
        return self.holder(attribute).number(attribute)

    @cached_property
    def plane(self) -> Plane | None:
        """The frame's plane.

        It is None for a flat picture, and if the geometry is missing or unsound.
        """
        if not self.instance.is_sectional:
            return None
        keywords = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
        plane = Plane(*map(self.numbers, keywords))
        return plane if plane.is_sound else None

    @cached_property
    def type(self) -> tuple[str, ...]:
        """The values of Frame Type or else Image Type, in capitals."""
        return tuple(map(str.upper, self.texts("FrameType") or self.texts("ImageType")))

    @property
    def flavours(self) -> tuple[str, ...]:
        return tuple(sorted(FLAVOURS.intersection(self.type)))

    @cached_property
    def component(self) -> str:
        """Which part of the complex MR signal this is: "" for the magnitude, or if not MR."""
        if self.instance.modality != "MR":
            return ""
        words = {*self.type[2:], self.text("ComplexImageComponent").upper()}
        named = (name for name, spellings in COMPONENTS.items() if words & spellings)
        ge_code = self.instance.header.private_number(0x0043, "GEMS_PARM_01", 0x2F)
        return next(named, GE_COMPONENTS.get(ge_code, ""))

    @property
    def echo_time(self) -> float | None:
        return self.number("EffectiveEchoTime") or self.number("EchoTime")

    @property
    def b_value(self) -> float:
        """The diffusion weighting in s/mm², as the standard or a vendor records it."""
        if self.instance.modality != "MR":
            return 0
        recorded = (
            self.number("DiffusionBValue")
            or self.instance.header.private_number(0x0019, "SIEMENS MR HEADER", 0x0C)
            or self.instance.header.private_number(0x2001, "Philips Imaging DD 001", 0x03)
        )
        return recorded if recorded and 0 < recorded < 1e6 else 0  # Philips' "none" is 1.7e38

    @property
    def description(self) -> str:
        """What the operator called the series, in lower case."""
        return (self.text("SeriesDescription") or self.text("ProtocolName")).casefold()


def frames_of(instance: Instance) -> list[Frame]:
    """The frames of an object; only the first where it claims more than the limits allow."""
    header = instance.header
    shared = header.items("SharedFunctionalGroupsSequence")
    common = _holders(shared[0]) if shared else {}
    if instance.excess:
        return [Frame(instance, shared=common)]
    per_frame = header.items("PerFrameFunctionalGroupsSequence")[: instance.frame_count]
    own = [_holders(groups) for groups in per_frame]
    if per_frame and per_frame[0].is_given_up:  # or the frames read so far would pass for all
        own = []
    return [
        Frame(instance, index, own[index] if index < len(own) else {}, common)
        for index in range(instance.frame_count)
    ]


def _holders(groups: Header) -> dict[int, Header]:
    holders = {}
    for tag in groups.index.offsets:
        is_private = tag >> 16 & 1
        if not is_private and tag not in REFERENCES:
            holders[tag] = groups
            for group in groups.items(tag)[:1]:
                holders.update(dict.fromkeys(group.index.offsets, group))
    return holders
