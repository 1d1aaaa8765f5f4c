"""Which series of a study are which inputs of a model."""

from collections.abc import Mapping, Sequence

from dicom_node.reader.load import load_image
from dicom_node.reader.sequences import plain_if_only_t1, sequences, weightings
from dicom_node.reader.stack import Stack
from segmentation.segmenter import Candidate, Segmenter

MOST_CANDIDATES = 12


def as_recorded(
    labelled: Stack, stacks: Sequence[Stack], series: Mapping[str, str]
) -> dict[str, Stack]:
    """The stacks of a job that the node exported, given the series' UID for each input."""
    found: dict[str, Stack] = {}
    for name, uid in series.items():
        own = [s for s in stacks if s.first.instance.series_uid == uid and s not in found.values()]
        if own:  # two echoes of one series are told apart by their headers
            found[name] = max(
                own, key=lambda s: (name in sequences(s.first), s is labelled, len(s.frames))
            )
    return found


def as_identified(
    labelled: Stack, stacks: Sequence[Stack], inputs: Sequence[str], segmenter: Segmenter
) -> dict[str, Stack]:
    """The labelled stack and the others of its study, named by their headers or by the model.

    The labelled one is missing if it is none of the inputs.
    """
    others = [each for each in stacks if each is not labelled and _goes_with(each, labelled)]
    others.sort(key=lambda stack: ("DERIVED" in stack.first.type, -len(stack.frames)))
    study = [each for each in (labelled, *others) if _may_be(each, inputs)][:MOST_CANDIDATES]
    if labelled not in study:
        return {}
    allowed = [tuple(name for name in _named(each, study) if name in inputs) for each in study]
    if all(len(names) == 1 for names in allowed):
        return {names[0]: stack for names, stack in zip(allowed[::-1], study[::-1], strict=True)}
    candidates = [Candidate(load_image(s.frames), n) for s, n in zip(study, allowed, strict=True)]
    used = segmenter.identify(candidates)
    if 0 not in used.values():  # the labelled one comes before a better series of its kind
        used |= segmenter.identify(candidates[:1])
    return {name: study[at] for name, at in used.items()}


def _goes_with(stack: Stack, labelled: Stack) -> bool:
    """Whether it is a plain volume of the same study."""
    first = stack.first
    is_alike = all(
        first.text(keyword) == labelled.first.text(keyword)
        for keyword in ("PatientID", "StudyInstanceUID", "Modality")
    )
    is_other = stack.series.has_diffusion or first.component or "LOCALIZER" in first.type
    return is_alike and stack.dimensions == 3 and not (stack.flaw or is_other)


def _may_be(stack: Stack, inputs: Sequence[str]) -> bool:
    return not weightings(stack.first) or not set(inputs).isdisjoint(sequences(stack.first))


def _named(stack: Stack, study: Sequence[Stack]) -> tuple[str, ...]:
    """Say which sequence a stack may be.

    As in the node, a study's only T1 has no contrast if its description speaks of none.
    """
    names = sequences(stack.first)
    if not stack.first.text("SeriesDescription"):
        return names
    return plain_if_only_t1(names, (sequences(each.first) for each in study))
