"""Whether a header says that a contrast agent was given."""

import re

from dicom_node.reader.frame import Frame
from dicom_node.reader.words import any_word

NO_AGENT = re.compile(
    r"[\W\d_]*(ml|cc)?|(no|non|none|not|n|nil|off|false|w/o|wo|without|nocontrast|noncontrast"
    r"|plain|native?|nein|keine?s?|ohne|sans|sin|senza|aucun)(?![a-z/.]).*|[\W\d_]*(normal )?"
    r"(saline|nacl|water)[\W\d_]*(ml|cc|flush)?"
)
UNSTATED = re.compile(
    r"|(na|n/a|n\.a|null|unknown|unspecified|anonymi[sz]ed|anonymous|removed)(?![a-z]).*"
)
AGENT = (
    r"(?:[ck]ontrast[a-z]*|gado[a-z]*|gad|gd|km|mdc|cte|civ|ce|inj[a-zé]*|enh(?:anced)?"
    r"|dotarem|gadavist|magnevist|multihance|prohance|omniscan|clariscan|контраст\w*)"
)
NOT_SURGERY = r"(?![\W_]*(?:op|surg|chir|rt|radi|treat|biops|proc|fossa))"
BEFORE = r"pre|prä|prae|pré|vor|avant|antes|ohne|sans|sin|senza|sem|zonder|without|w/?o|non?|без"
WITH_AND_WITHOUT = any_word(
    r"w(?:ith)?[\W_]*(?:and|or)?[\W_]*(?:w/?o|without)|w/?o[\W_]+w|pr[eé][\W_]*(?:and)?[\W_]*post"
    r"|(?:sans|avec) et (?:sans|avec)|(?:sin|con) y (?:sin|con)|(?:mit|ohne) und (?:mit|ohne)"
)
WITHOUT = any_word(
    rf"(?:{BEFORE})[\W_]*(?:{AGENT}|c)|(?:t1w?)?pr[eéä]{NOT_SURGERY}|nati[vf][eo]?|plain|unenhanced"
    r"|basale?|t1n|(?<= )-c|c-(?![\w-])|単純|平扫"
)
WITH = re.compile(
    any_word(
        rf"(?:t1w?|post|p[oó]s)?{AGENT}|t1w?c|(?:t1w?)?post{NOT_SURGERY}|c ?\+|造影|增强"
    ).pattern
    + r"|\+ ?[ck](?![a-z])"
)


def has_contrast(frame: Frame) -> bool | None:
    """Whether a contrast agent was given, or None if the header doesn't say.

    The series' name comes first, as scanners repeat an agent on every series of an examination.
    """
    said = contrast_named(frame.text("SeriesDescription"))
    if said is None:
        said = _by_attributes(frame)
    protocol = frame.text("ProtocolName")
    if said is None and "t1" in protocol.casefold():  # or it names the whole examination
        said = contrast_named(protocol)
    return said


def contrast_named(name: str) -> bool | None:
    """Whether a name says that an agent was given, or None if it doesn't say."""
    if WITH_AND_WITHOUT.search(name := name.casefold()):
        return None
    rest, negations = WITHOUT.subn(" ", name)
    return True if WITH.search(rest) else False if negations else None


def _by_attributes(frame: Frame) -> bool | None:
    if administered := frame.text("ContrastBolusAgentAdministered"):
        return administered != "NO"
    coded = frame.instance.header.items("ContrastBolusAgentSequence")
    names = [
        *map(frame.text, ("ContrastBolusAgent", "ContrastBolusIngredient")),
        *(item.text("CodeMeaning") for item in coded),
    ]
    stated = [name for text in names if not UNSTATED.fullmatch(name := text.casefold()[:64])]
    if stated:
        return not all(map(NO_AGENT.fullmatch, stated))
    amounts = map(frame.number, ("ContrastBolusVolume", "ContrastBolusTotalDose"))
    return True if any((amount or 0) > 0 for amount in amounts) else None
