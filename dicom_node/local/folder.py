"""The folder that results are written into. Nothing that is already in it is overwritten."""

import filecmp
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from dicom_node.local.case_result import CaseResult
from dicom_node.local.table import Table, is_table
from segmentation.files.names import suffix_of

TABLE = "measurements.csv"


class ResultsFolder:
    """A context in which results are added, each with its rows in the table."""

    def __init__(self, path: Path) -> None:
        path.mkdir(parents=True, exist_ok=True)
        self._path, self._taken = path, set[Path]()
        self.table = Table(next(p for p in _names(path / TABLE) if _is_free(p) or is_table(p)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.table.drop_outdated()

    def add(self, result: CaseResult) -> list[Path]:
        """Write a result, and return the paths of its files.

        They appear only once all of them are whole.
        """
        with TemporaryDirectory(dir=self._path, prefix=".unfinished-") as scratch:
            outputs = [
                replace(each, path=self._keep(each.path, each.path.relative_to(scratch)))
                for each in (result.write(Path(scratch)) if result.findings else ())
            ]
        self.table.add(result, outputs)
        return [each.path for each in outputs]

    def _keep(self, file: Path, name: Path) -> Path:
        """Move a file to the first name that is free, or that has these bytes from before."""
        (self._path / name).parent.mkdir(parents=True, exist_ok=True)
        path = next(
            path
            for path in _names(self._path / name)
            if path not in self._taken
            and (_is_free(path) or filecmp.cmp(file, path, shallow=False))
        )
        self._taken.add(path)
        return file.replace(path) if _is_free(path) else path


def _is_free(path: Path) -> bool:
    return not (path.exists() or path.is_symlink())


def _names(path: Path) -> Iterator[Path]:
    """`a.png`, and then `a-2.png`, `a-3.png` and so on."""
    yield path
    suffix = suffix_of(path) or path.suffix
    yield from (path.with_name(f"{path.name.removesuffix(suffix)}-{n}{suffix}") for n in count(2))
