"""Finding the DICOM objects, pictures and volumes in files and folders."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dicom_node.reader.errors import NotDicomError, UnreadableError
from dicom_node.reader.instance import Instance, read_instance
from segmentation.files.names import UNSUPPORTED, suffix_of

LABELS = "labels, not an image"
MOST_NAMED = 5  # of the files that were passed over for one reason


@dataclass
class Found:
    """What some paths hold.

    Attributes:
        plain: The pictures and volumes that are not DICOM. They have not been read.
        problems: What is wrong with each file or folder that can't be read.
        passed_over: The other files, by why they are of no use.
    """

    paths: Sequence[Path]
    instances: list[Instance] = field(default_factory=list)
    plain: list[Path] = field(default_factory=list)
    problems: dict[Path, str] = field(default_factory=dict)
    passed_over: dict[str, list[Path]] = field(default_factory=lambda: defaultdict(list))

    def set_aside(self, file: Path, why: str) -> None:
        """Note a file that is of no use.

        It counts as a problem only if it was asked for by name.
        """
        if file in self.paths:
            self.problems[file] = why
        else:
            self.passed_over[why].append(file)

    @property
    def notes(self) -> dict[str, str]:
        """For each reason, a sentence on the files that were passed over."""
        return {
            why: f"Passed over ({why}): {', '.join(map(str, files[:MOST_NAMED]))}"
            + (f" and {len(files) - MOST_NAMED} more" if files[MOST_NAMED:] else "")
            for why, files in self.passed_over.items()
        }


def search(paths: Sequence[Path], track: Callable[[list[Path]], Iterable[Path]] = iter) -> Found:
    """Find the images under these paths. `track` wraps the list of files, and may show progress."""
    found, seen = Found(paths), set[Path]()
    files = [file for path in paths for file in _files_under(path, seen, found.problems)]
    for file in track(list({file.absolute(): file for file in files}.values())):
        is_hidden = file.name.startswith(".") and file not in paths  # such as macOS's ._ copies
        try:
            found.instances.append(read_instance(file))
        except UnreadableError as error:
            if suffix_of(file) or file.suffix.lower() in UNSUPPORTED:
                found.plain += [] if is_hidden else [file]
            elif not isinstance(error, NotDicomError):
                found.problems[file] = str(error)
            elif not is_hidden:
                found.set_aside(file, str(error))
    _name_repeats(found)
    return found


def _name_repeats(found: Found) -> None:
    """Report the files that share a SOP Instance UID with a later one, which is used instead."""
    latest = {instance.sop_uid: instance for instance in found.instances}
    for instance in found.instances:
        if (later := latest[instance.sop_uid]) is instance:
            continue
        if instance.syntax == later.syntax and instance.checksum() != later.checksum():
            why = f"it was not used, as {later.path} has its SOP Instance UID and other contents"
            found.problems[instance.path] = why
        else:
            found.passed_over["a later file has its SOP Instance UID"].append(instance.path)


def _files_under(path: Path, seen: set[Path], problems: dict[Path, str]) -> Iterator[Path]:
    """Regular files in a fixed order. Links are followed, but no folder is entered twice."""

    def note(error: OSError) -> None:
        problems[Path(error.filename)] = f"it cannot be read: {error.strerror}"

    if path.is_file():
        yield path
        return
    for folder, subfolders, names in os.walk(path, onerror=note, followlinks=True):
        if (real := Path(folder).resolve()) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders.sort()
        for file in (Path(folder, name) for name in sorted(names)):
            if os.path.isfile(file):  # noqa: PTH113 - never raises
                yield file
            elif not os.path.exists(file):  # noqa: PTH110
                problems[file] = "it cannot be read: it is a broken link, or out of reach"
