"""Searching text in either case, in any alphabet. SQLite by itself knows only that of ASCII."""

import unicodedata


def in_any_case(text: str) -> str:
    """A GLOB pattern that matches just this text, whichever of its letters are capitals."""
    return "".join(map(_class_of, unicodedata.normalize("NFC", text)))


def _class_of(character: str) -> str:
    forms = {character, character.lower(), character.upper(), character.upper().lower()}
    letters = "".join(sorted(form for form in forms if len(form) == 1))
    return f"[{letters}]" if len(letters) > 1 or character in "*?[" else character
