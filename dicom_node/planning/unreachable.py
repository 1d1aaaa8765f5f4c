"""Finding the routes that can never match, as one above takes all that they would."""

from collections.abc import Sequence
from math import inf

from dicom_node.planning.conditions import Condition
from dicom_node.planning.routes import Route, tag_path
from segmentation.manifest import Manifest


def unreachable(routes: Sequence[Route], manifests: Sequence[Manifest]) -> dict[int, int]:
    """Map the number of each such route to that of the route above that takes its stacks.

    `manifests` are those of the routes' models.

    It names only what is certain from the conditions, so it may miss some.
    """
    found: dict[int, int] = {}
    for below, later in enumerate(routes):
        for above, earlier in enumerate(routes[:below]):
            first, second = manifests[above], manifests[below]
            # A route that skips what doesn't suit its model leaves that to the routes below.
            is_as_lenient = earlier.unsuited != "skip" or (
                later.unsuited == "skip" and _suits_as_much(first, second)
            )
            if is_as_lenient and _can_read_as_much(first, second) and _covers(earlier, later):
                found.setdefault(below + 1, above + 1)
    return found


def _can_read_as_much(first: Manifest, second: Manifest) -> bool:
    def needs_contrast(manifest: Manifest) -> bool:
        return len(manifest.inputs) == 1 and all(each.needs_contrast for each in manifest.segments)

    return first.dimensions == second.dimensions and needs_contrast(first) <= needs_contrast(second)


def _suits_as_much(first: Manifest, second: Manifest) -> bool:
    """Whether the first model accepts all that the second does. An empty list accepts anything."""
    return set(second.inputs) <= set(first.inputs) and all(
        not broad or (narrow and set(narrow) <= set(broad))
        for broad, narrow in (
            (first.accepts.modalities, second.accepts.modalities),
            (first.accepts.body_parts, second.accepts.body_parts),
        )
    )


def _covers(earlier: Route, later: Route) -> bool:
    narrow = _conditions(later)
    return all(
        about in narrow and _implies(narrow[about], broad)
        for about, broad in _conditions(earlier).items()
    )


def _conditions(route: Route) -> dict[object, Condition]:
    beside = [(key, getattr(route, key)) for key in ("calling_ae", "called_ae", "frames")]
    named = [(tag_path(attribute), condition) for attribute, condition in route.match.items()]
    return {about: condition for about, condition in [*named, *beside] if condition}


def _implies(narrow: Condition, broad: Condition) -> bool:
    if narrow.one_of:
        return all(broad.holds([str(value)]) for value in narrow.one_of)
    tests = ("one_of", "pattern", "regex", "negated")
    return (
        all(getattr(broad, test) in (None, getattr(narrow, test)) for test in tests)
        and _bounds(broad)[0] <= _bounds(narrow)[0]
        and _bounds(narrow)[1] <= _bounds(broad)[1]
    )


def _bounds(condition: Condition) -> tuple[float, float]:
    low, high = condition.min, condition.max
    return -inf if low is None else low, inf if high is None else high
