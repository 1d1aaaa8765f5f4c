"""Replacing a file that may hold secrets."""

import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

from dicom_node.errors import ConfigError
from dicom_node.spool.durable import put_in_place


def rewrite(path: Path, text: str) -> None:
    """Replace a file's text atomically, keeping its mode, owner and line ends.

    A new file is private to its folder's owner.
    """
    path = path.resolve()
    if path.exists() and not os.access(path, os.W_OK):
        raise ConfigError(f"{path} is read-only, and was left as it is")
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
            draft = Path(folder, path.name)
            newline = "\r\n" if path.exists() and b"\r\n" in path.read_bytes() else "\n"
            draft.write_text(text, encoding="utf-8", newline=newline)
            model = (path if path.exists() else path.parent).stat()
            with suppress(PermissionError):  # only root can give a file away, and only root must
                os.chown(draft, model.st_uid, model.st_gid)
            draft.chmod(stat.S_IMODE(model.st_mode) if path.exists() else 0o600)
            put_in_place(draft, path)
    except OSError as error:
        raise ConfigError(
            f"cannot replace {path}: {error.strerror}; that takes a folder that can be written to"
        ) from None
