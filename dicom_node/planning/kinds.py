"""Telling plain anatomical images from all else that scanners and workstations send."""

import re

from dicom_node.planning.body_parts import is_elsewhere
from dicom_node.reader.frame import Frame
from dicom_node.reader.instance import SECTIONAL_MODALITIES
from dicom_node.reader.sequences import SHOWN, sequences, weightings
from dicom_node.reader.stack import Stack
from dicom_node.reader.words import any_word
from segmentation.manifest import Manifest

NO_PIXELS = "the image has no pixel data; it may have been cut short"
# A result repeats these as they are, valid or not, so long as each is one value of a sane length.
COPIED_UIDS = (
    "SOPClassUID",
    "SOPInstanceUID",
    "SeriesInstanceUID",
    "StudyInstanceUID",
    "FrameOfReferenceUID",
)
# Words of Image Type. DERIVED alone says nothing: reformats, Dixon images and exports carry it.
LOCALIZER_TYPES = {"LOCALIZER", "SCOUT", "TOPOGRAM", "SURVIEW", "SCANOGRAM"}
SCREEN_TYPES = {"SCREEN SAVE", "SCREEN_SAVE", "SCREENSHOT", "VXTL STATE", "CSA REPORT"}
DIFFUSION_TYPES = {"DIFFUSION", "ADC", "EADC", "FA", "COLFA", "TRACEW", "TENSOR", "ISOTROPIC"}
DYNAMIC_TYPES = {"DYNAMIC", "FMRI", "PERFUSION", "ASL", "CINE"}
COMPUTED_TYPE = re.compile(
    r"(CSA )?(MIP|MNIP|MINIP)([_ ].*)?|M(AX|IN)_IP|PJN|VRT|3D VOLUME|SUB|SUBTRACTION"
    r"|.*[_ ]MAP|(REL)?(CBF|CBV|MTT)|TTP|FAT_FRAC(TION)?|FF|SEGMENTATION|MASK|B0|B1"
)
LOCALIZER_NAME = any_word(
    r"locali[sz]er|scout|survey|topogram|surview|loc|3[ _-]?pl(ane)?|calibration"
)
AUTOMATIC_SCOUT_NAME = any_word(r"aa_?(head|spine|knee)?_?scout|autoalign|smartbrain")
COMPUTED_NAME = any_word(r"mip|minip|mnip|sub(?![_-]?\d)|subtraction|filt_pha")
DIFFUSION_NAME = any_word(r"dwi|dti|adc|diffusion")
ANATOMY_NAME = any_word(r"anat[a-z]*|struct[a-z]*|overlay|underlay|fusion|navi[a-z]*|planning")
PURPOSE = re.compile(any_word(r"for|f(ü|ue)r|pour|para|per|voor").pattern + ".*")
MANY_SLICES, THIN_SLICE_MM, SHORTEST_DIFFUSION_ECHO_MS = 60, 2.5, 35


def fault_of(stack: Stack) -> str | None:
    """Why the stack is refused as broken, whatever the routes say."""
    instance = stack.first.instance
    if instance.is_result:
        return None
    if not instance.has_pixels:
        return NO_PIXELS if instance.lacks_pixels else None
    if min(instance.frame_shape) < 1:
        return "the image does not say how many rows and columns it has"
    if not instance.sop_class or not instance.header.text("StudyInstanceUID"):
        return "the image has no SOP Class UID or no Study Instance UID"
    written = (stack.first.text(keyword) for keyword in COPIED_UIDS)
    if any("\\" in uid or len(uid) > 2 * 64 for uid in written):
        return "one of the image's UIDs is not a UID"
    if excess := stack.excess:
        return excess
    if instance.modality in SECTIONAL_MODALITIES and stack.first.is_undescribed:
        return "the per-frame functional groups are malformed, or more than the node will read"
    return None


def unsuitability(stack: Stack, manifest: Manifest) -> str | None:
    """Why the model should not get this stack, though it could run on it."""
    if kind := unusual_kind(stack):
        return kind
    accepts, modality = manifest.accepts, stack.first.instance.modality
    if accepts.modalities and modality not in map(str.upper, accepts.modalities):
        return f"the model accepts only modality {' or '.join(accepts.modalities)}"
    if is_elsewhere(stack.first.text("BodyPartExamined"), accepts.body_parts):
        return f"the model accepts only body part {' or '.join(accepts.body_parts)}"
    found, inputs = weightings(stack.first), set(manifest.inputs)
    if found and inputs <= SHOWN.keys() and inputs.isdisjoint(sequences(stack.first)):
        return f"the model has no input for a {SHOWN.get(found[0], found[0])} sequence"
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
    if _is_echo_planar(frame):
        return "an echo-planar series, as used for diffusion and time series"
    if _is_computed(frame):
        return "a derived result, such as a map, projection or subtraction"
    return None


def _is_localizer(stack: Stack) -> bool:
    """Whether it says so, or is a few slices that are very thick or that cross others."""
    frame, slices, planes = stack.first, len(stack.frames), stack.series.planes
    is_ct_volume = frame.instance.modality == "CT" and slices > 3  # such as a "trauma survey"
    named = LOCALIZER_NAME.search(_name(frame)) and not (is_ct_volume or _is_fine_volume(stack))
    if named or AUTOMATIC_SCOUT_NAME.search(_name(frame)) or LOCALIZER_TYPES & set(frame.type):
        return True
    thickness = frame.number("SliceThickness") or 0
    beside_a_reference_image = 3 < slices == len(stack.series.frames) - 1
    if planes == 1 or beside_a_reference_image:
        return thickness >= 10 and slices <= 7
    return slices <= (20 if thickness >= 7 else 9 if planes == 3 else 3)


def _is_diffusion(stack: Stack) -> bool:
    """Whether it is a diffusion series.

    A name alone counts only if the header allows it, since no diffusion series has a short echo.

    A series with no description has its protocol's name, which may be the whole examination's.
    """
    frame = stack.first
    words = {*frame.type[2:], frame.text("AcquisitionContrast")}
    is_anatomical = 0 < (frame.echo_time or 0) < SHORTEST_DIFFUSION_ECHO_MS or (
        _is_fine_volume(stack)
        and (weightings(frame) in (("t1",), ("flair",)) or ANATOMY_NAME.search(frame.description))
    )
    is_examinations = not frame.text("SeriesDescription") and frame.text("ScanningSequence")
    named = DIFFUSION_NAME.search(_name(frame)) and not (is_anatomical or is_examinations)
    return frame.instance.modality == "MR" and bool(
        words & DIFFUSION_TYPES or named or stack.series.has_diffusion
    )


def _is_echo_planar(frame: Frame) -> bool:
    sequence = frame.text("SequenceName") or frame.text("PulseSequenceName")
    return (
        "EP" in frame.texts("ScanningSequence")
        or frame.text("EchoPlanarPulseSequence") == "YES"
        or sequence.lstrip("*").startswith(("epfid", "epse", "ep_b"))
    )


def _name(frame: Frame) -> str:
    """What the series is called, less what it is for, as in "T1 for DTI overlay"."""
    return PURPOSE.sub("", frame.description)


def _is_fine_volume(stack: Stack) -> bool:
    """Whether it has too many thin slices to be a localizer, whatever it is called."""
    return len(stack.frames) >= MANY_SLICES and stack.step <= THIN_SLICE_MM


def _is_computed(frame: Frame) -> bool:
    """Whether it is a map, projection or the like, by its colour or its Image Type.

    Its name counts only if the type says DERIVED.
    """
    words = [*frame.type[2:], frame.text("VolumeBasedCalculationTechnique")]
    return bool(
        not frame.text("PhotometricInterpretation").upper().startswith("MONO")
        or any(map(COMPUTED_TYPE.fullmatch, words))
        or ("DERIVED" in frame.type and COMPUTED_NAME.search(_name(frame)))
    )


def _counts_time_points(frame: Frame) -> bool:
    counters = ("NumberOfTemporalPositions", "TemporalPositionIndex")
    return any((frame.number(keyword) or 0) > 1 for keyword in counters)
