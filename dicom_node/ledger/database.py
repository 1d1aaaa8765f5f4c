"""The SQLite file: its durability and transactions."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dicom_node.errors import NodeError
from dicom_node.ledger.migrations import migrate


class Database:
    """One connection, shared by a process's threads. A commit is on disk when it returns."""

    def __init__(self, path: Path, clock: Callable[[], float], *, has_lock: bool) -> None:
        self.now = clock
        self._lock = threading.RLock()
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists():  # closing a second handle would drop this process's locks on it
                path.touch(mode=0o600)
            self._connection = sqlite3.connect(
                path, timeout=20, isolation_level=None, check_same_thread=False
            )
            self._connection.row_factory = sqlite3.Row
            for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
                self._connection.execute(f"PRAGMA {pragma}")
            migrate(self._connection, path, has_lock=has_lock)
        except (OSError, sqlite3.DatabaseError) as error:
            raise NodeError(f"cannot open the ledger {path}: {error}") from None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Open a transaction. One that is opened inside another is part of the outer one."""
        with self._lock:
            if self._connection.in_transaction:
                yield
                return
            with self._connection:
                self._connection.execute("BEGIN IMMEDIATE")
                yield

    @contextmanager
    def unflushed(self) -> Iterator[None]:
        """A transaction that a power cut may undo, until the next ordinary one is committed."""
        with self._lock:
            self.run("PRAGMA synchronous = NORMAL")
            try:
                with self.transaction():
                    yield
            finally:
                self.run("PRAGMA synchronous = FULL")

    def run(self, sql: str, *parameters: object) -> list[sqlite3.Row]:
        with self._lock:
            return self._connection.execute(sql, parameters).fetchall()

    def column(self, sql: str, *parameters: object) -> list[Any]:
        return [row[0] for row in self.run(sql, *parameters)]

    def value(self, sql: str, *parameters: object) -> Any:
        """The first column of the first row, or None."""
        return next(iter(self.column(sql, *parameters)), None)

    def insert(self, table: str, **values: object) -> int:
        marks = ", ".join("?" * len(values))
        sql = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({marks}) RETURNING rowid"
        return self.value(sql, *values.values())

    def close(self) -> None:
        with self._lock:
            self._connection.close()
