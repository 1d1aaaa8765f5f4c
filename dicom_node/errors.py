"""Errors that a command reports as one line, and how an unforeseen one is described."""

import traceback
from pathlib import Path


class NodeError(Exception):
    """Something failed. The command exits with status 1."""


class ConfigError(NodeError):
    """Wrong usage or configuration. The command exits with status 2."""


def unforeseen(error: BaseException) -> str:
    """Name an exception and where it arose, without its message, which may quote a header."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"unexpected {type(error).__name__} in {Path(frame.filename).name} line {frame.lineno}"
