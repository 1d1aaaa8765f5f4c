"""The one error that the commands report as a message rather than a traceback."""

from collections.abc import Sequence

LISTED = 10


class TrainingError(Exception):
    """Something is wrong with the data, the recipe or the command line."""


def refuse(problems: Sequence[str]) -> None:
    """Raise all the problems at once, a line each, so that they can be mended in one go."""
    if problems:
        rest = [f"and {len(problems) - LISTED} more"] if len(problems) > LISTED else []
        raise TrainingError("\n".join([*problems[:LISTED], *rest]))
