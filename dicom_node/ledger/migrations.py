"""Bringing a ledger to today's format, all or nothing, with a copy kept to go back to."""

import sqlite3
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

from dicom_node.errors import NodeError
from dicom_node.ledger.formats import format_2
from dicom_node.process.lock import sole_node
from dicom_node.spool.durable import put_in_place

FORMATS = Path(__file__).with_name("formats")


class Migration(NamedTuple):
    script: Path
    then: Callable[[sqlite3.Connection], None] | None = None


# One for each format. A new format appends the step from the one before.
MIGRATIONS = (
    Migration(FORMATS / "1.sql"),
    Migration(FORMATS / "2.sql", format_2.upgrade),
    Migration(FORMATS / "3.sql"),
)


def migrate(connection: sqlite3.Connection, path: Path, *, has_lock: bool) -> None:
    """Bring the ledger to today's format.

    `has_lock` says that the caller is the node, since nobody else may upgrade a ledger that a node
    is using.
    """
    if _format(connection, path) == len(MIGRATIONS):
        return
    with ExitStack() as stack:
        if _format(connection, path) and not has_lock:
            try:
                stack.enter_context(sole_node(path.parent))
            except NodeError:
                raise NodeError(f"{path} needs an upgrade: stop the older node first") from None
        stack.enter_context(connection)
        connection.execute("BEGIN IMMEDIATE")
        if 0 < (found := _format(connection, path)) < len(MIGRATIONS):
            _copy(path, path.with_name(f"ledger-format-{found}.sqlite"))
        for script, then in MIGRATIONS[found:]:
            _run(connection, script)
            if then:
                then(connection)
        connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def _format(connection: sqlite3.Connection, path: Path) -> int:
    (found,) = connection.execute("PRAGMA user_version").fetchone()
    if found > len(MIGRATIONS):
        raise NodeError(f"{path} has format {found}: it needs a newer dicom-node")
    return found


def _run(connection: sqlite3.Connection, script: Path) -> None:
    """Run a script one statement at a time, because `executescript` would commit."""
    statement = ""
    for line in script.read_text().splitlines(keepends=True):
        if sqlite3.complete_statement(statement := statement + line):
            connection.execute(statement)
            statement = ""


def _copy(path: Path, target: Path) -> None:
    (draft := target.with_suffix(".part")).unlink(missing_ok=True)
    draft.touch(mode=0o600)
    with closing(sqlite3.connect(path)) as old, closing(sqlite3.connect(draft)) as copy:
        old.backup(copy)
    put_in_place(draft, target)
