"""How a worker and its node talk about one attempt, through the job's folder.

N.claim   created exclusively by the worker that takes attempt N, and touched as its heartbeat
N.part/   its work in progress
N/        its report and results, renamed into place last
"""

import hashlib
import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from dicom_node.planning.outcome import Outcome
from dicom_node.spool.durable import put_in_place, sync


class AttemptEnding(BaseModel):
    """How an attempt ended: with an outcome, a fault of the input, or a fault of the worker."""

    format: Literal[2] = 2
    outcome: Outcome | None = None
    failure: str | None = None
    refusal: str | None = None
    checksums: dict[str, str] = {}  # the SHA-256 of each result, by its name


@dataclass(frozen=True)
class Attempt:
    folder: Path
    number: int

    @property
    def draft(self) -> Path:
        return self.folder / f"{self.number}.part"

    @property
    def results(self) -> Path:
        return self.folder / str(self.number)

    @property
    def _claim(self) -> Path:
        return self.folder / f"{self.number}.claim"

    def claim(self, worker: str) -> bool:
        """Claim the attempt. Returns False if another worker has it, or if the job is gone."""
        try:
            with self._claim.open("x") as claim:
                claim.write(worker)
        except (FileExistsError, FileNotFoundError):
            return False
        return True

    def beat(self) -> None:
        os.utime(self._claim)

    def start_afresh(self) -> None:
        shutil.rmtree(self.draft, ignore_errors=True)
        self.draft.mkdir()

    def finish(self, ending: AttemptEnding) -> None:
        checksums = {file.name: _checksum(file) for file in self.draft.iterdir()}
        ending = ending.model_copy(update={"checksums": checksums})
        (self.draft / "report.json").write_text(ending.model_dump_json(), encoding="utf-8")
        for file in self.draft.iterdir():
            sync(file)
        put_in_place(self.draft, self.results)
        sync(self.folder.parent)

    # The node's side. What cannot be read counts as absent, and the lease then ends the attempt.

    def worker(self) -> str | None:
        """Return the name of the worker that claimed the attempt, if any has."""
        try:
            return self._claim.read_text(errors="replace") or "a worker"
        except FileNotFoundError:
            return None
        except OSError:
            return "a worker whose files the node cannot read"

    def last_beat(self) -> int | None:
        """A value that changes with each beat. It is not a time: hosts' clocks differ."""
        try:
            return self._claim.stat().st_mtime_ns
        except OSError:
            return None

    def ending(self) -> AttemptEnding | None:
        try:
            return AttemptEnding.model_validate_json((self.results / "report.json").read_bytes())
        except OSError:
            return None
        except ValidationError:
            return AttemptEnding(
                failure="its worker's report cannot be read: is that another version?"
            )

    def result(self, name: str) -> Path | None:
        """A result's file, if it still holds what the worker wrote."""
        file = self.results / name
        try:  # every format of report has its checksums in this place
            checksums = json.loads((self.results / "report.json").read_bytes())["checksums"]
            return file if checksums[name] == _checksum(file) else None
        except (OSError, ValueError, LookupError, TypeError):
            return None

    def erase(self) -> None:
        shutil.rmtree(self.results, ignore_errors=True)
        self._claim.unlink(missing_ok=True)


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
