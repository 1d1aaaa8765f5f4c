"""Choosing, among a study's series, those that a model of several inputs is given."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from dicom_node import holds
from dicom_node.holds import Holds
from dicom_node.planning.candidate import Candidate

MOST_UNNAMED = 8  # each costs the worker a decoding and a domain code
SLAB_MM, SLAB_SHARE = 100, 0.8  # a slab is shorter than this, and than this share of the longest
SILENT_T1 = {"t1", "t1ce"}


@dataclass(frozen=True)
class Choice:
    """The series of one study that were chosen for a model, and those that were not.

    Attributes:
        chosen: What the worker gets, in the order of the model's inputs, then the unnamed.
        left_out: Each other candidate, and why.
        holds: For each incomplete series that would have been used.
        is_complete: Whether every input has a whole series, so that there is nothing to wait for.
    """

    chosen: list[Candidate]
    left_out: list[tuple[Candidate, str]]
    holds: Holds
    is_complete: bool


def choose(
    candidates: Sequence[Candidate], inputs: Sequence[str], *, in_use: Collection[str] = ()
) -> Choice:
    """Pick the best series for each input, and those that the worker must look at.

    `in_use` holds the keys of the stacks that an earlier job chose. Only a better one ousts them.
    """
    ranked = _ranked(_with_t1_settled(candidates), in_use)
    usable = [each for each in ranked if not holds.has_no_result(each.source.holds)]
    best = {
        name: match
        for name in inputs
        if (match := next((each for each in usable if each.source.inputs == (name,)), None))
    }

    def could_fill(candidate: Candidate) -> bool:
        return any(name not in best for name in candidate.source.inputs or inputs)

    unnamed = [each for each in usable if len(each.source.inputs) != 1 and could_fill(each)]
    chosen = [*best.values(), *unnamed[:MOST_UNNAMED]]
    left_out, lacking = [], list[holds.Hold]()
    for candidate in (each for each in ranked if each not in chosen):
        source = candidate.source
        rival = best.get(source.inputs[0]) if len(source.inputs) == 1 else None
        if not _is_whole(candidate):
            left_out.append((candidate, str(holds.described(source.holds))))
            if could_fill(candidate) or (rival and _fineness(candidate) < _fineness(rival)):
                lacking += holds.of_series(source.label, holds.of_lacking_input(left_out[-1][1]))
        elif rival:
            left_out.append((candidate, f"{rival.source.label} is preferred as {source.inputs[0]}"))
        else:
            left_out.append((candidate, "other series are preferred for whatever it may be"))
    is_complete = len(best) == len(inputs) and all(map(_is_whole, best.values())) and not lacking
    return Choice(chosen, left_out, tuple(lacking), is_complete)


def _with_t1_settled(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Take a T1 whose header is silent on contrast to have none, where the study shows that.

    It does if another T1 has contrast, or if this is the only T1 and has a description.

    Otherwise the pixels must tell, since de-identification removes agents and names alike.
    """
    silent = [each for each in candidates if set(each.source.inputs) == SILENT_T1]
    has_enhanced = any(each.source.inputs == ("t1ce",) for each in candidates)
    t1s = [each for each in candidates if SILENT_T1.intersection(each.source.inputs)]
    if not has_enhanced and not (len(t1s) == 1 and t1s[0].named):
        return list(candidates)
    return [
        each.model_copy(update={"source": each.source.model_copy(update={"inputs": ("t1",)})})
        if each in silent
        else each
        for each in candidates
    ]


def _ranked(candidates: Sequence[Candidate], in_use: Collection[str]) -> list[Candidate]:
    """Sort the best first: whole series, then original ones, then the finest.

    Of two equals the later is first, since it is a repeat of the other.
    """
    longest = max(each.quality.extent for each in candidates)
    return sorted(
        candidates,
        key=lambda each: (
            not _is_whole(each),
            each.quality.extent < min(SLAB_MM, SLAB_SHARE * longest),
            bool(each.source.holds),
            _fineness(each),
            each.source.key not in in_use,
            -each.quality.series_number,
            each.source.key,
        ),
    )


def _is_whole(candidate: Candidate) -> bool:
    return not holds.is_incomplete(candidate.source.holds)


def _fineness(candidate: Candidate) -> tuple[bool, float, float]:
    """Return a sort key that is lower for original series and for smaller voxels."""
    return candidate.quality.derived, candidate.quality.coarsest, candidate.quality.voxel
