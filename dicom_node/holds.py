"""Every reason for which a result waits for a person. Stages report facts, and this decides.

A hold that is known before the result is encoded puts a caveat in the result's description.
Those of `before_sending` come from the policy and the history, and change no byte.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from dicom_node.records import Record

INCOMPLETE, DOUBLED, UNSUITED = "incomplete", "doubled", "unsuited"
MIXED, MOVED, FRAGMENT = "mixed", "moved", "fragment"
REVIEW, CORRECTED, DISCARDED, SENT_BEFORE = "review", "corrected", "discarded", "sent-before"
WITHOUT_RESULT = frozenset({MIXED, MOVED, FRAGMENT})  # no model is given such a stack


class Hold(Record):
    """A reason to wait for a person. The code is one of those above, or that of a model's doubt."""

    code: str
    message: str


Holds = tuple[Hold, ...]


@dataclass(frozen=True)
class Transfer:
    """What only the receiving node knows of a stack. Files on a disk have the defaults.

    Attributes:
        titles: Each pair of calling and called AE titles under which its images came.
        checksum: Covers the bytes of its files.
        missed: How many images of its series broke off or were refused, and have not come since.
        interrupted: Whether the last association that sent its series ended without a release.
        gone: How many slices of its series the spool no longer has.
        moved: How many slices of its series have since come again as part of another.
        corrected: Whether other images with its patient and study have come again with new ones.
    """

    titles: tuple[tuple[str, str], ...] = (("", ""),)
    checksum: str = ""
    missed: int = 0
    interrupted: bool = False
    gone: int = 0
    moved: int = 0
    corrected: bool = False

    @property
    def is_broken(self) -> bool:
        return bool(self.missed or self.interrupted or self.gone or self.moved)


def of_volume(
    transfer: Transfer, *, mixed: bool, slices: int, shortfall: str | None, all_announced: bool
) -> Holds:
    """Return the one hold, if any, of a volume that is not all there.

    `shortfall` is what the headers show to be missing, and `all_announced` whether they announce
    a number of images that has been reached.
    """
    if mixed:
        return _held(MIXED, "the series mixes patients or studies")
    if transfer.moved:
        return _held(
            MOVED,
            f"{transfer.moved} of the series' images have since come again in another series; "
            "send the rest again too",
        )
    if transfer.gone:
        return _held(
            FRAGMENT,
            f"incomplete: the node had deleted or lost {transfer.gone} of the series' images "
            "before more came; send the whole series again",
        )
    if transfer.missed and not shortfall:
        shortfall = (
            f"incomplete: {transfer.missed} image(s) broke off or were refused, "
            "and have not come again"
        )
    if transfer.interrupted and not (shortfall or all_announced):
        shortfall = "incomplete: the sender broke off the association, so images may be missing"
    return _held(INCOMPLETE if slices > 1 else FRAGMENT, shortfall)


def of_contents(*, doubled: int, unsuited: str | None) -> Holds:
    """Return the holds of a stack that a model can take, but perhaps should not."""
    twice = f"{doubled} of its positions have two images" if doubled else None
    return _held(DOUBLED, twice) + _held(UNSUITED, unsuited)


def of_lacking_input(why: str | None) -> Holds:
    """Return the hold of a result for which a series was missing, wholly or in part."""
    if why and "incomplete" not in why:
        why = f"incomplete: {why}"
    return _held(INCOMPLETE, why)


def of_series(name: str, holds: Holds) -> Holds:
    """Return the same holds, with the name of their series in front of each message."""
    return tuple(Hold(code=hold.code, message=f"{name}: {hold.message}") for hold in holds)


def of_doubts(doubts: Iterable[tuple[str, str]]) -> Holds:
    """The holds for a model's doubts, each given as its code and its message."""
    return tuple(Hold(code=code, message=message) for code, message in doubts)


def before_sending(
    of_result: Holds,
    *,
    review: bool,
    corrected: bool = False,
    discarded: bool = False,
    sent_before: bool = False,
    released: Sequence[str] | None = None,
) -> Holds:
    """Return the holds that keep a finished result from being sent now.

    `released` lists the codes that a person has let pass, and is None if nobody has released
    it. A release is a review, but it does not cover a hold that has arisen since.
    """
    found = list(of_result)
    for applies, code, message in (
        (corrected, CORRECTED, "other images of this study have been corrected"),
        (sent_before, SENT_BEFORE, "a peer may have this result already, under another UID"),
    ):
        found += _held(code, message if applies else None)
    found = [hold for hold in found if hold.code not in (released or ())]
    if discarded:
        found += _held(DISCARDED, "a person has discarded a result of these images")
    if review and released is None and not found:
        found += _held(REVIEW, "its route holds every result for review")
    return tuple(found)


def has_no_result(holds: Holds) -> bool:
    return any(hold.code in WITHOUT_RESULT for hold in holds)


def is_incomplete(holds: Holds) -> bool:
    return has_no_result(holds) or any(hold.code == INCOMPLETE for hold in holds)


def caveat(holds: Holds) -> str | None:
    """Return the warning that opens the series description of a result with these holds."""
    return "INCOMPLETE" if is_incomplete(holds) else "DOUBTFUL" if holds else None


def described(holds: Holds) -> str | None:
    return "; ".join(hold.message for hold in holds) or None


def _held(code: str, message: str | None) -> Holds:
    return (Hold(code=code, message=message),) if message else ()
