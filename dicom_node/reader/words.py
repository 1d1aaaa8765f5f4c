"""Finding words in the names that operators give series."""

import re


def any_word(pattern: str) -> re.Pattern[str]:
    """Match lower-case text only where no Latin letter touches it: "t1_loc" has "loc"."""
    return re.compile(f"(?<![a-zà-ÿ])(?:{pattern})(?![a-zà-ÿ])")
