"""Whether a stack shows contrast enhancement, which some segments need."""

import re

from dicom_node.reader.frame import Frame

NO_AGENT = re.compile(
    r"[\W\d_]*(ml|cc)?|(no|non|none|not|n|na|n/a|n\.a|nil|null|unknown|unspecified|off|false|w/o|wo"
    r"|without|nocontrast|noncontrast|plain|native?|nein|keine?s?|ohne|sans|sin|aucun|anonymi[sz]ed"
    r"|anonymous|removed)(?![a-z]).*|[\W\d_]*(normal )?(saline|nacl|water)[\W\d_]*(ml|cc|flush)?"
)
T1_NAME = re.compile(r"(?<!s)t1(?!\d)|\bst1")  # not the "t1" of "post1"
T2_NAME = re.compile(r"(?<!s)t2(?!\d)|\bst2")
FLAIR_NAME = re.compile(r"flair|dark.?fluid|stir|tirm|spcir")
T2_CONTRASTS = {"T2", "T2_STAR", "FLUID_ATTENUATED", "STIR"}
LONG_ECHO_MS, LONG_REPETITION_MS, LONG_INVERSION_MS = 60, 4000, 1700


def shows_enhancement(frame: Frame) -> bool:
    """Whether the header names a real agent, and does not indicate T2 or FLAIR."""
    return _names_an_agent(frame) and not _is_t2_or_flair(frame)


def _names_an_agent(frame: Frame) -> bool:
    if frame.text("ContrastBolusAgentAdministered") == "NO":
        return False
    coded = frame.instance.header.items("ContrastBolusAgentSequence")
    names = [
        frame.text("ContrastBolusAgent"),
        *(item.text("CodeMeaning") for item in coded),
    ]
    return not all(NO_AGENT.fullmatch(name.casefold()[:64]) for name in names)


def _is_t2_or_flair(frame: Frame) -> bool:
    """By its timing or its name. The "T1 FLAIR" of some vendors is T1-weighted."""
    if frame.instance.modality != "MR":
        return False
    inversion = frame.number("InversionTimes") or frame.number("InversionTime") or 0
    repetition = frame.number("RepetitionTime") or 0
    if (frame.echo_time or 0) >= LONG_ECHO_MS or (
        inversion >= LONG_INVERSION_MS and repetition >= LONG_REPETITION_MS
    ):
        return True
    if T1_NAME.search(frame.description):
        return bool(T2_NAME.search(frame.description))
    name = " ".join([frame.description, frame.text("ProtocolName"), frame.text("SequenceName")])
    declared = T2_CONTRASTS.intersection([*frame.type, frame.text("AcquisitionContrast")])
    return bool(declared or T2_NAME.search(name.casefold()) or FLAIR_NAME.search(name.casefold()))
