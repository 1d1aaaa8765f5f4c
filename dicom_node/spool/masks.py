"""The masks and corrections that are kept after retention, to be compared and trained on.

masks/        each result's SEG, deflated, and without anything of the patient's but UIDs
corrections/  each SEG that corrects a result, as it came
"""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydicom import dcmread
from pydicom.datadict import keyword_for_tag
from pydicom.uid import (
    DeflatedExplicitVRLittleEndian,
    ExplicitVRLittleEndian,
    ImplicitVRLittleEndian,
)

from dicom_node.planning.outcome import Outcome
from dicom_node.spool.attempt import Attempt
from dicom_node.spool.durable import put_in_place

KEPT_GROUPS = (0x0028, 0x0062, 0x5200, 0x7FE0)  # the pixels, segments and functional groups
KEPT_ATTRIBUTES = (
    "SpecificCharacterSet",
    "SOPClassUID",
    "SOPInstanceUID",
    "SeriesInstanceUID",
    "FrameOfReferenceUID",
    "ReferencedSeriesSequence",
    "Modality",
    "Manufacturer",
)


class Masks:
    def __init__(self, data_dir: Path) -> None:
        self._masks = data_dir / "masks"
        self._corrections = data_dir / "corrections"

    def path(self, seg_uid: str) -> Path:
        """Where the masks of a SEG that the node wrote are, if they are kept."""
        return self._masks / f"{seg_uid}.seg"

    def of(self, outcome: Outcome, attempt: Attempt | None) -> tuple[Path, ...]:
        """Return the paths of a result's masks, after copying them from the attempt if need be.

        It returns none if any of them is gone.
        """
        segs = outcome.segs_in("viewer")
        paths = tuple(self.path(seg.sop_instance_uid) for seg in segs)
        for seg, path in zip(segs, paths, strict=True):
            if not path.exists() and attempt and (whole := attempt.result(seg.name)):
                keep_masks(whole, path)
        return paths if all(path.exists() for path in paths) else ()

    def expire(self, *, days: float) -> None:
        """Delete the masks that were kept more than `days` ago."""
        oldest = time.time() - days * 86400
        for entry in list(os.scandir(self._masks)) if self._masks.exists() else ():
            with suppress(FileNotFoundError):
                if entry.stat().st_mtime < oldest:
                    Path(entry).unlink()

    def correction(self, checksum: str) -> Path:
        return self._corrections / f"{checksum}.dcm"

    def keep_correction(self, seg: Path, checksum: str) -> None:
        if not (path := self.correction(checksum)).exists():
            with _writing(path) as draft:
                shutil.copyfile(seg, draft)


def keep_masks(seg: Path, path: Path) -> None:
    """Copy to `path` the masks of a SEG that the node wrote. No pixel is decoded."""
    dataset = dcmread(seg)
    for tag in list(dataset.keys()):
        if tag.group not in KEPT_GROUPS and keyword_for_tag(tag) not in KEPT_ATTRIBUTES:
            del dataset[tag]
    if dataset.file_meta.TransferSyntaxUID in (ExplicitVRLittleEndian, ImplicitVRLittleEndian):
        dataset.file_meta.TransferSyntaxUID = DeflatedExplicitVRLittleEndian
    with _writing(path) as draft:
        dataset.save_as(draft, enforce_file_format=True)


@contextmanager
def _writing(path: Path) -> Iterator[Path]:
    """A draft that becomes `path` when the block ends, or else is deleted."""
    path.parent.mkdir(mode=0o700, exist_ok=True)
    draft = path.with_name(f"{secrets.token_hex(8)}.part")
    try:
        yield draft
        put_in_place(draft, path)
    finally:
        draft.unlink(missing_ok=True)
