"""Whether Body Part Examined, which sites fill in freely, is known to lie somewhere else."""

import re
from collections.abc import Sequence

# DICOM's defined terms and their usual translations, as patterns to find in upper-case text.
REGIONS = {
    "head": r"HEAD|BRAIN|SKULL|CRANI|CEREB|NEURO|KOPF|HIRN|SCH(Ä|AE)DEL|T[EÊ]TE|CERVEAU|CABEZA",
    "face": r"ORBIT|\bEYE|FACE|SINUS|\bJAW|\bTMJ|MAXILL|MANDIB|\bIAC|\bEAR\b|\bNOSE|AUGE",
    "neck": r"NECK|\bHALS|\bCOU\b|CUELLO|THYROID|LARYNX|PHARYNX|CAROTID",
    "spine": r"SPINE|\b[HBL]WS\b|WIRBEL|RACHIS|COLUMNA|LUMBAR|SACRUM|COCCYX|VERTEBR",
    "chest": r"CHEST|THORAX|TORAX|LUNG|HEART|CARDIAC|HERZ|COEUR|MEDIASTIN|\bRIB|STERNUM|AORTA",
    "breast": r"BREAST|MAMMA|\bSEIN",
    "abdomen": r"ABD|BAUCH|LIVER|LEBER|FOIE|KIDNEY|NIERE|RENAL|SPLEEN|PANCREAS|BOWEL|COLON|STOMACH",
    "pelvis": r"PELVI|BECKEN|BASSIN|PROSTAT|UTERUS|OVARY|CERVIX|BLADDER|RECTUM|SCROTUM",
    "shoulder": r"SHOULDER|SCHULTER|[EÉ]PAULE|HOMBRO|CLAVICLE|SCAPULA",
    "arm": r"ARM\b|ELBOW|ELLBOGEN|COUDE|HUMERUS|EXTREM",
    "hand": r"HAND|WRIST|POIGNET|FINGER|THUMB|EXTREM",
    "hip": r"\bHIP|H(Ü|UE)FTE|HANCHE|CADERA|EXTREM",
    "leg": r"LEG\b|THIGH|CALF|FEMUR|TIBIA|\bBEIN|JAMBE|EXTREM",
    "knee": r"KNEE|KNIE|GENOU|RODILLA|EXTREM",
    "foot": r"FOOT|ANKLE|FUSS|\bPIED|CHEVILLE|\bTOE|EXTREM",
}


def is_elsewhere(part: str, accepted: Sequence[str]) -> bool:
    """Whether `part` names a known region, and none that any of the accepted parts lies in."""
    part, wanted = part.upper(), [each.upper() for each in accepted]
    if not wanted or any(each in part for each in wanted):
        return False
    named = _regions(part)
    return bool(named) and named.isdisjoint(_regions(" ".join(wanted)))


def _regions(text: str) -> set[str]:
    return {name for name, terms in REGIONS.items() if re.search(terms, text.replace("_", " "))}
