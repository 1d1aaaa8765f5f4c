"""Changing one peer or route in the text of a TOML file, and nothing around it.

An entry is `("peers", name)` or `("routes", index)`. tomlkit counts all comments up to the next
header as part of a table, so an entry with a header is cut out of the text, and edited alone.
"""

import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from itertools import pairwise
from operator import getitem
from typing import Any

import tomlkit
from tomlkit.items import Array, InlineTable, Item

from dicom_node.errors import ConfigError

Values = Mapping[str, Any]

_COMMENTS_BELOW = re.compile(r"(?<![^\n])[ \t]*\n([ \t]*(#.*)?\n)*\Z")  # from a blank line on
_COMMENTS_ABOVE = re.compile(r"(?<![^\n])([ \t]*#.*\n)*\Z")


def inline(value: object) -> Item:
    """`value` as TOML on one line."""
    table = tomlkit.inline_table()
    table["value"] = value
    return table.value.body[-1][1]


def add(text: str, group: str, values: Values, *, name: str | None = None) -> str:
    """Put a new entry after the last of its group. Without a name, the group is a list."""
    document = tomlkit.parse(text)
    siblings = document.get(group)
    if isinstance(siblings, Array):
        siblings.append(inline(values))
    elif isinstance(siblings, InlineTable):
        siblings[str(name)] = inline(values)
    else:
        end = max((span.stop for span in _spans(text, group).values()), default=len(text))
        header = f"[[{group}]]" if name is None else f"[{group}.{tomlkit.key(name).as_string()}]"
        body = tomlkit.dumps({key: inline(value) for key, value in values.items()})
        return f"{text[:end]}\n{header}\n{body}{text[end:]}"
    return document.as_string()


def change(text: str, group: str, key: str | int, values: Values) -> str:
    """Give an entry exactly these values. Those that it has already keep their lines."""
    span = _spans(text, group).get(key)
    piece = span or slice(0, len(text))
    entry, path = text[piece], (group, 0 if span and isinstance(key, int) else key)
    for *tables, name, value in _steps(path, _at(path, tomlkit.parse(entry)), values):
        document = tomlkit.parse(entry)  # afresh: tomlkit loses track of dotted keys as it edits
        _assign(_at(tables, document), name, value)
        entry = document.as_string()
    return text[: piece.start] + entry + text[piece.stop :]


def remove(text: str, group: str, key: str | int) -> str:
    """The comments above the entry stay, as they may speak of more than it."""
    if span := _spans(text, group).get(key):
        before = text[: span.start]
        return (before[:-1] if before.endswith("\n\n") else before) + text[span.stop :]
    document: Any = tomlkit.parse(text)
    del document[group][key]
    return document.as_string()


def swap(text: str, group: str, index: int) -> str:
    """Exchange a list's entry with the next one, each with the comments above it."""
    if not (spans := _spans(text, group)):
        document: Any = tomlkit.parse(text)
        document[group].insert(index, document[group].pop(index + 1))
        return document.as_string()
    upper, lower = spans[index], spans[index + 1]
    before = _COMMENTS_ABOVE.sub("", text[: upper.start])
    between = _COMMENTS_ABOVE.sub("", text[upper.stop : lower.start])
    first, second = text[len(before) : upper.stop], text[upper.stop + len(between) : lower.stop]
    return before + second + between + first + text[lower.stop :]


def _at(path: Iterable[str | int], document: Any) -> Any:
    return reduce(getitem, path, document)


def _steps(path: tuple[Any, ...], old: Any, new: Values) -> Iterator[tuple[Any, ...]]:
    """The path of each key that differs, then its new value. Those to delete, None, come last."""
    for key in {**new, **old}:
        was, value = old.get(key), new.get(key)
        has_lines = isinstance(was, Mapping) and not isinstance(was, InlineTable)
        if has_lines and isinstance(value, Mapping):
            yield from _steps((*path, key), was, value)
        elif was != value:
            yield (*path, key, value)


def _assign(table: Any, key: str, value: object) -> None:
    """The items that stay in a list keep their lines, and so their comments."""
    if value is None:
        del table[key]
    elif isinstance(items := table.get(key), Array) and isinstance(value, list):
        for index in reversed(range(len(items))):
            if items[index] not in value:
                del items[index]
        for index, item in enumerate(value):
            if items[index : index + 1] != [item]:
                items.insert(index, inline(item))
        del items[len(value) :]
    else:
        table[key] = inline(value)


def _spans(text: str, group: str) -> dict[str | int, slice]:
    """Each entry that has a header: from there to the end of its keys and their comments."""
    spans: dict[str | int, slice] = {}
    last = None
    for (start, header), (end, _) in pairwise([*_headers(text), (len(text), {})]):
        key = None
        if below := header.get(group):
            body = _COMMENTS_BELOW.sub("", text[start:end])
            if start + len(body) == end < len(text):  # these comments touch the next header
                body = _COMMENTS_ABOVE.sub("", body)
            is_list = isinstance(below, list)
            key = len(spans) if is_list else len(spans) - 1 if 0 in spans else next(iter(below))
            if key in spans and key != last:
                raise ConfigError(f"another table splits one of the {group}: move it by hand first")
            spans[key] = slice(spans[key].start if key in spans else start, start + len(body))
        last = key
    return spans


def _headers(text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Where each header starts, and the empty table that it would make on its own."""
    start = 0
    for line in re.finditer(r"^[ \t]*\[.*", text, re.MULTILINE):
        try:
            tomllib.loads(text[start : line.start()])
        except tomllib.TOMLDecodeError:
            continue  # the line is part of a value that began above
        yield (start := line.start()), tomllib.loads(line[0])
