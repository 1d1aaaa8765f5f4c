"""What a file's name says: its format, its case and its sequence, or that it holds labels."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

PICTURES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".jp2", ".tif", ".tiff"),
    *(".bmp", ".gif", ".webp", ".ppm", ".pgm"),
)
NIFTI, NRRD, META_IMAGE = (".nii.gz", ".nii"), (".nrrd", ".nhdr"), (".mha", ".mhd")
VOLUMES = NIFTI + NRRD + META_IMAGE
UNSUPPORTED = (".mgz", ".mgh", ".hdr", ".mnc", ".par", ".heic")  # images that must be converted
GAP = r"[ _.+-]*"
# In the spellings of BraTS, BIDS and dcm2niix. The first that fits is taken.
SEQUENCES = {
    "t1ce": rf"t1w?{GAP}(ce?|gd|gado?|km|post|contrast)({GAP}(contrast|gd|gado?))?|ct1",
    "t1": rf"t1[wn]?({GAP}(pre|flair))?",
    "flair": rf"(t2w?{GAP})?flair|t2f",
    "t2": r"t2w?",
}
BIDS_CONTRAST = re.compile(r"_ce-[a-zA-Z0-9]+")
WORD = r"(?<![a-z0-9])(?:{})(?![a-z0-9])"
LABELS = re.compile(
    r"(?<![a-z])(seg(m|mentations?)?|(brain|tumou?r)?masks?|labels?(map|tr|ts)?|gt|truth|manual"
    r"|roi)(?![a-z])|1stho|2ndho",
    re.IGNORECASE,
)
CHANNEL = re.compile(r"(.*)_(\d{4})", re.DOTALL)


class Split(NamedTuple):
    """A stem less the last sequence that it names, that sequence, and the stem from there on."""

    case: str
    sequence: str | None = None
    ending: str = ""


def suffix_of(path: Path) -> str:
    """The ending that marks a picture or a volume, in lower case; empty for any other file."""
    return next((each for each in PICTURES + VOLUMES if path.name.lower().endswith(each)), "")


def stem_of(path: Path) -> str:
    return path.name[: len(path.name) - len(suffix_of(path))]


def sequence_named(name: str) -> str:
    """Our name for a sequence in any of its spellings. Any other name is put in lower case."""
    known = (own for own, spelt in SEQUENCES.items() if re.fullmatch(spelt, name, re.IGNORECASE))
    return next(known, name.lower())


def split_sequence(stem: str, others: Sequence[str] = ()) -> Split:
    """`others` are names to look for besides those of the usual MR sequences."""
    words = "|".join([*SEQUENCES.values(), *map(re.escape, others)])
    *_, last = None, *re.finditer(WORD.format(words), stem, re.IGNORECASE)
    if last is None:
        return Split(stem)
    rest, sequence = stem[: max(last.start() - 1, 0)] + stem[last.end() :], sequence_named(last[0])
    if sequence == "t1" and BIDS_CONTRAST.search(rest):
        rest, sequence = BIDS_CONTRAST.sub("", rest), "t1ce"
    return Split(rest.strip(" _.+-"), sequence, stem[last.start() :])


def split_channel(stem: str) -> tuple[str, int | None]:
    """A stem less nnU-Net's ending `_0000`, `_0001`, ..., and that number."""
    found = CHANNEL.fullmatch(stem)
    return (found[1], int(found[2])) if found else (stem, None)
