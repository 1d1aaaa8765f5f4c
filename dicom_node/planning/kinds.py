"""Telling plain anatomical images from all else that scanners and workstations send."""

import re

from dicom_node.reader.frame import Frame
from dicom_node.reader.instance import SECTIONAL_MODALITIES
from dicom_node.reader.stack import Stack
from segmentation.manifest import Manifest


def _any_word(pattern: str) -> re.Pattern[str]:
    return re.compile(f"(?<![a-z])({pattern})(?![a-z])")


# Words of Image Type. DERIVED alone says nothing: reformats, Dixon images and exports carry it.
LOCALIZER_TYPES = {"LOCALIZER", "SCOUT", "TOPOGRAM", "SURVIEW", "SCANOGRAM"}
SCREEN_TYPES = {"SCREEN SAVE", "SCREEN_SAVE", "SCREENSHOT", "VXTL STATE", "CSA REPORT"}
DIFFUSION_TYPES = {"DIFFUSION", "ADC", "EADC", "FA", "COLFA", "TRACEW", "TENSOR", "ISOTROPIC"}
DYNAMIC_TYPES = {"DYNAMIC", "FMRI", "PERFUSION", "ASL", "CINE"}
COMPUTED_TYPE = re.compile(
    r"(CSA )?(MIP|MNIP|MINIP)([_ ].*)?|M(AX|IN)_IP|PJN|VRT|3D VOLUME|SUB|SUBTRACTION"
    r"|.*[_ ]MAP|(REL)?(CBF|CBV|MTT)|TTP|FAT_FRAC(TION)?|FF|SEGMENTATION|MASK|B0|B1"
)
LOCALIZER_NAME = _any_word(
    r"locali[sz]er|scout|survey|topogram|surview|loc|3[ _-]?pl(ane)?|smartbrain|calibration"
)
COMPUTED_NAME = _any_word(r"mip|minip|mnip|sub(?![_-]?\d)|subtraction|filt_pha")
DIFFUSION_NAME = _any_word(r"dwi|dti|adc|diffusion")


def unsuitability(stack: Stack, manifest: Manifest) -> str | None:
    """Why the model should not get this stack, though it could run on it."""
    if kind := unusual_kind(stack):
        return kind
    accepts, modality = manifest.accepts, stack.first.instance.modality
    if accepts.modalities and modality not in map(str.upper, accepts.modalities):
        return f"the model accepts only modality {' or '.join(accepts.modalities)}"
    part = stack.first.text("BodyPartExamined").upper()
    if accepts.body_parts and part and not any(own.upper() in part for own in accepts.body_parts):
        return f"the model accepts only body part {' or '.join(accepts.body_parts)}"
    return None


def unusual_kind(stack: Stack) -> str | None:
    """What the stack is, if it is not a plain image of anatomy."""
    frame, words = stack.first, set(stack.first.type[2:])
    instance = frame.instance
    if words & SCREEN_TYPES or (instance.is_capture and instance.modality in SECTIONAL_MODALITIES):
        return "a screenshot"
    if not instance.is_sectional:
        return None
    if _is_localizer(stack):
        return "a localizer"
    if frame.component in ("PHASE", "IMAGINARY"):
        return f"the {frame.component.lower()} part of the MR signal"
    if _is_diffusion(stack):
        return "a diffusion series"
    if words & DYNAMIC_TYPES or _counts_time_points(frame):
        return "part of a time series"
    if "EP" in frame.texts("ScanningSequence") or frame.text("EchoPlanarPulseSequence") == "YES":
        return "an echo-planar series, as used for diffusion and time series"
    if _is_computed(frame):
        return "a derived result, such as a map, projection or subtraction"
    return None


def _is_localizer(stack: Stack) -> bool:
    """Whether it says so, or is a few slices that are very thick or that cross others."""
    frame, slices, planes = stack.first, len(stack.frames), stack.series.planes
    is_ct_volume = frame.instance.modality == "CT" and slices > 3  # such as a "trauma survey"
    named = LOCALIZER_NAME.search(frame.description) and not is_ct_volume
    if named or LOCALIZER_TYPES.intersection(frame.type):
        return True
    thickness = frame.number("SliceThickness") or 0
    beside_a_reference_image = 3 < slices == len(stack.series.frames) - 1
    if planes == 1 or beside_a_reference_image:
        return thickness >= 10 and slices <= 7
    return slices <= (20 if thickness >= 7 else 9 if planes == 3 else 3)


def _is_diffusion(stack: Stack) -> bool:
    frame = stack.first
    words = {*frame.type[2:], frame.text("AcquisitionContrast")}
    return frame.instance.modality == "MR" and bool(
        words & DIFFUSION_TYPES
        or DIFFUSION_NAME.search(frame.description)
        or stack.series.has_diffusion
    )


def _is_computed(frame: Frame) -> bool:
    """In colour, or so typed, or so named where the type says no more than DERIVED."""
    words = [*frame.type[2:], frame.text("VolumeBasedCalculationTechnique")]
    return bool(
        not frame.text("PhotometricInterpretation").upper().startswith("MONO")
        or any(map(COMPUTED_TYPE.fullmatch, words))
        or ("DERIVED" in frame.type and COMPUTED_NAME.search(frame.description))
    )


def _counts_time_points(frame: Frame) -> bool:
    counters = ("NumberOfTemporalPositions", "TemporalPositionIndex")
    return any((frame.number(keyword) or 0) > 1 for keyword in counters)
