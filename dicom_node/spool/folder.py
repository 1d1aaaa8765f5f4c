"""The spool's folder. No name in it comes from a sender.

spool.json   the format version, and an identity that keeps apart the nodes on one Redis
incoming/    objects still being received, marks of the series that are still being sent, and
             notes of misses that the ledger had no room for
images/      objects acknowledged
jobs/        a folder for each job, with its attempts
"""

import json
import os
import secrets
import shutil
import time
from pathlib import Path
from typing import Literal

from dicom_node.errors import NodeError
from dicom_node.spool.durable import put_in_place, sync

FORMAT = 1


class Spool:
    def __init__(self, data_dir: Path) -> None:
        """Open the spool that a node has made in `data_dir`."""
        self.root = spool_root(data_dir)
        self.incoming = self.root / "incoming"
        self._latest = 0
        try:
            about = json.loads((self.root / "spool.json").read_bytes())
            version, self.identity = about["format"], str(about["identity"])
        except (OSError, ValueError, KeyError) as error:
            raise NodeError(
                f"{self.root} is no spool that `dicom-node serve` has made: {error}"
            ) from None
        if version != FORMAT:
            raise NodeError(f"{self.root} has format {version}: it needs a newer dicom-node")

    @classmethod
    def take_over(cls, data_dir: Path) -> "Spool":
        """Create or open the spool for its node."""
        root = spool_root(data_dir)
        for folder in (root, root / "incoming", root / "images", root / "jobs"):
            folder.mkdir(mode=0o700, exist_ok=True)
        if not (root / "spool.json").exists():
            draft = root / "incoming" / "spool.json"
            draft.write_text(json.dumps({"format": FORMAT, "identity": secrets.token_hex(8)}))
            put_in_place(draft, root / "spool.json")
            sync(data_dir)
        spool = cls(data_dir)
        spool._latest = max(map(spool.arrival_order, spool.listing("images")), default=0)
        return spool

    @classmethod
    def wait_for(cls, data_dir: Path, *, seconds: float) -> "Spool":
        deadline = time.monotonic() + seconds
        while not (spool_root(data_dir) / "spool.json").exists() and time.monotonic() < deadline:
            time.sleep(0.2)
        return cls(data_dir)

    def new_incoming(self) -> Path:
        return self.incoming / f"{secrets.token_hex(12)}.dcm"

    def keep(self, incoming: Path) -> str:
        """Make a received file durable. Returns its path relative to the spool."""
        path = f"images/{incoming.name}"
        self._latest = stamp = max(time.time_ns(), self._latest + 1000)
        os.utime(incoming, ns=(stamp, stamp))
        put_in_place(incoming, self.root / path)
        return path

    def arrival_order(self, path: str) -> int:
        """Return a number that grows from each image to the next, even if the clock goes back."""
        return (self.root / path).stat().st_mtime_ns

    def listing(self, folder: Literal["images", "jobs"]) -> set[str]:
        return {f"{folder}/{entry.name}" for entry in (self.root / folder).iterdir()}

    def delete(self, paths: list[str]) -> None:
        """Delete images and job folders for good."""
        for path in map(self.root.joinpath, paths):
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)  # a worker may still be writing there
            else:
                path.unlink(missing_ok=True)
        sync(self.root / "images")

    def free_mb(self) -> int:
        return shutil.disk_usage(self.root).free >> 20


def new_job_folder() -> str:
    """Name a job's folder at random, so that a ledger restored from a backup never reuses one."""
    return f"jobs/{secrets.token_hex(12)}"


def spool_root(data_dir: Path) -> Path:
    return data_dir / "spool"
