"""Which MR sequence a header describes, from its timings, its declared contrast and its name."""

import re
from collections.abc import Iterable

from dicom_node.reader.contrast import has_contrast
from dicom_node.reader.frame import Frame
from dicom_node.reader.words import any_word

T1, T1CE, T2, FLAIR = "t1", "t1ce", "t2", "flair"
SHOWN = {T1CE: "T1ce", FLAIR: "FLAIR", T2: "T2", T1: "T1"}  # any other sequence is as it is shown

T1_NAME = re.compile(r"(?<!s)t1(?!\d)|\bst1|fast1(?!\d)")  # not the "t1" of "post1"
T2_NAME = re.compile(r"(?<!s)t2(?!\d)|\bst2")
FLAIR_NAME = re.compile(r"flair|dark.?fluid|da-fl|tirm|spcir")
T1_PRODUCTS = any_word(r"mp.?rage|mp2rage|bravo|f?spgr|vibe")
OTHER_NAMES = {
    "T2*": any_word(r"t2[ _]?(?:\*|star)|swip?|swan|ven_?bold|hemo|haemo|häm|merge|medic"),
    "angiography": any_word(r"tof(?:\dd)?|mra|mrv|angio[a-z]*|pca"),
    "steady-state": any_word(r"ciss|fiesta|b_?ffe|trufi"),
    "STIR": any_word(r"stir"),
    "DIR": any_word(r"dir(?!-)"),
    "PD": any_word(r"pdw?|proton"),
}
DECLARED = {
    "T1": T1,
    "T2": T2,
    "FLUID_ATTENUATED": FLAIR,
    "T2_STAR": "T2*",
    "STIR": "STIR",
    "PROTON_DENSITY": "PD",
    "TOF": "angiography",
}
LONG_ECHO_MS, SHORT_ECHO_MS, SHORT_REPETITION_MS = 60, 35, 1000
FLUID_INVERSION_MS, FAT_INVERSION_MS, FLUID_REPETITION_MS = 1500, 300, 4000


def sequences(frame: Frame) -> tuple[str, ...]:
    """What the image may be: one sequence if the header is clear, and none if it says nothing."""
    if frame.instance.modality != "MR":
        return ()
    contrast, found = has_contrast(frame), weightings(frame)
    if not found and contrast is None:
        return ()
    t1 = {True: (T1CE,), False: (T1,), None: (T1, T1CE)}[contrast]
    return tuple(
        name for each in found or (T1, FLAIR, T2) for name in (t1 if each == T1 else [each])
    )


def shows_enhancement(frame: Frame) -> bool:
    """Whether an agent was given, and nothing indicates a sequence that would not show it."""
    return bool(has_contrast(frame)) and set(weightings(frame)) <= {T1}


def weightings(frame: Frame) -> tuple[str, ...]:
    """Say which sequence it may be, leaving contrast aside.

    Where the timings and the name disagree, both are returned.
    """
    if frame.instance.modality != "MR":
        return ()
    timed = _by_timing(frame)
    named = _by_name(frame) or _by_protocol(frame, timed)
    if timed is None or named is None or timed == named:
        return tuple(filter(None, [timed or named]))
    if (timed, named) in ((T2, "PD"), ("PD", T2), (FLAIR, T2), ("T2*", T2), ("STIR", T2)):
        return (timed,)  # one echo of two, or the finer word for what was loosely named
    if (timed, named) == (T2, FLAIR) or named not in SHOWN:
        return (named,)  # the inversion time is often missing, and timings can't tell the rest
    return (named, timed)


def _by_timing(frame: Frame) -> str | None:
    echo, repetition = frame.echo_time or 0, frame.number("RepetitionTime") or 0
    inversion = frame.number("InversionTimes") or frame.number("InversionTime") or 0
    kinds = {*frame.texts("ScanningSequence"), *frame.texts("SequenceVariant")}
    is_inverted = inversion > 0 or bool(kinds & {"IR", "MP"})
    if 0 < inversion < FAT_INVERSION_MS and repetition > SHORT_REPETITION_MS:
        return "STIR"
    nulls_fluid = inversion >= FLUID_INVERSION_MS or ("IR" in kinds and not inversion)
    if nulls_fluid and repetition >= FLUID_REPETITION_MS and not 0 < echo < SHORT_ECHO_MS:
        return FLAIR
    if echo >= LONG_ECHO_MS:
        return T2
    if "GR" in kinds and echo >= 12 and 0 < (frame.number("FlipAngle") or 0) <= 30:
        return "T2*"
    if not (0 < echo < SHORT_ECHO_MS and repetition):
        return None
    return T1 if repetition <= SHORT_REPETITION_MS or is_inverted or echo < 6 else "PD"


def _by_name(frame: Frame) -> str | None:
    declared = (DECLARED.get(word) for word in [frame.text("AcquisitionContrast"), *frame.type[2:]])
    names = map(frame.text, ("SeriesDescription", "SequenceName"))
    return next(
        filter(None, [*(weighting_named(name.casefold()) for name in names), *declared]), None
    )


def _by_protocol(frame: Frame, timed: str | None) -> str | None:
    """A protocol's name may be the whole examination's, so it can only refine the timings."""
    named, repetition = (
        weighting_named(frame.text("ProtocolName").casefold()),
        frame.number("RepetitionTime"),
    )
    is_flow = (timed, named) == (T1, "angiography") and 15 <= (repetition or 0) <= 50
    return named if timed is None or (timed, named) == (T2, FLAIR) or is_flow else None


def weighting_named(name: str) -> str | None:
    """What a name in lower case says. The "T1 FLAIR" of some vendors is T1-weighted."""
    t1, t2 = T1_NAME.search(name), T2_NAME.search(name)
    if t1:
        return None if t2 else T1
    if FLAIR_NAME.search(name):
        return FLAIR
    others = (other for other, words in OTHER_NAMES.items() if words.search(name))
    return next(others, T2 if t2 else T1 if T1_PRODUCTS.search(name) else None)


def plain_if_only_t1(own: tuple[str, ...], study: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    """Narrow what a named series may be: a study's only T1 is plain unless contrast is hinted at.

    Args:
        study: What each series of the study may be, this one included.
    """
    is_only = sum(T1 in each or T1CE in each for each in study) == 1
    return (T1,) if is_only and own == (T1, T1CE) else own
