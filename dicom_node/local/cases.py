"""Grouping plain files into cases by their names, without the label files that lie among them.

Files are joined only where their names show them to be one case's, since a wrong guess would mix
two patients.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from dicom_node.reader.splitting import grouped
from segmentation.files import names
from segmentation.files.formats import read_file
from segmentation.files.image_file import FileError
from segmentation.files.labels import has_few_values
from segmentation.files.names import stem_of, suffix_of
from segmentation.manifest import Manifest, Runtime


@dataclass(frozen=True)
class Case:
    """Files that are segmented together.

    Attributes:
        path: The folder of its first file, joined with its name. No such file need exist.
        files: Each with the sequence that its name or number shows it to be, if any.
    """

    path: Path
    files: dict[Path, str | None]


def series_names(manifest: Manifest) -> list[str]:
    """The series that a model reads together, as inputs or as the channels of its one input."""
    runtime = manifest.runtime
    if isinstance(runtime, Runtime) and manifest.dimensions == 3 and runtime.channel_names[1:]:
        return list(map(names.sequence_named, runtime.channel_names))
    return list(map(names.sequence_named, manifest.inputs))


def cases_of(files: Sequence[Path], manifest: Manifest, *, as_one: bool = False) -> list[Case]:
    """With `as_one`, all the files are one case, whatever their names."""
    wanted = series_names(manifest)
    if as_one and files:
        named = {file: names.split_sequence(stem_of(file), wanted)[1] for file in files}
        return [Case(files[0].with_name(stem_of(files[0])), named)]
    if len(wanted) == 1:
        return [_alone(file, wanted) for file in files]
    cases: list[Case] = []
    for (folder, name, is_numbered), members in grouped(files, lambda f: _key(f, wanted)).items():
        path = folder / (name or folder.resolve().name)
        cases += (
            _numbered(path, members, manifest) if is_numbered else _named(path, members, wanted)
        )
    return cases


def label_files(files: Sequence[Path]) -> Iterator[Path]:
    """Those with few values that are named as labels are, or after a case of named sequences."""
    for folder, siblings in grouped(files, lambda file: file.parent).items():
        split = {file: names.split_sequence(stem_of(file)) for file in siblings}
        cases = tuple({name for name, sequence in split.values() if sequence})
        is_for_labels = names.LABELS.match(folder.resolve().name)
        for file, (stem, sequence) in split.items():
            is_attached = not sequence and stem.startswith(cases)
            if (is_for_labels or is_attached or names.LABELS.search(stem)) and _holds_labels(file):
                yield file


def _holds_labels(file: Path) -> bool:
    try:
        return has_few_values(read_file(file).image)
    except (FileError, MemoryError):  # it is then reported as an image that can't be read
        return False


def _key(file: Path, wanted: Sequence[str]) -> tuple[Path, str, bool]:
    """Its folder, its case's name, and whether it is numbered as a channel of that case."""
    name, number = names.split_channel(stem_of(file))
    if number is not None:
        return file.parent, name, True
    name, sequence = names.split_sequence(stem_of(file), wanted)
    return file.parent, name if sequence else file.name, False


def _alone(file: Path, wanted: Sequence[str]) -> Case:
    stem = stem_of(file)
    return Case(file.parent / (stem or "image"), {file: names.split_sequence(stem, wanted)[1]})


def _named(path: Path, files: Sequence[Path], wanted: Sequence[str]) -> list[Case]:
    """One sequence in two formats shows that each format is a case of its own."""
    sequences = {file: names.split_sequence(stem_of(file), wanted)[1] for file in files}
    is_repeated = len(set(sequences.values())) < len(files)
    return [
        Case(path, {file: sequences[file] for file in some})
        if len(some) > 1
        else _alone(some[0], wanted)
        for some in grouped(files, lambda file: is_repeated and suffix_of(file)).values()
    ]


def _numbered(path: Path, files: Sequence[Path], manifest: Manifest) -> list[Case]:
    """The numbers are a case's channels if there is one for each series, and may be patients'.

    A model that tells its inputs apart by their pixels has no order that the numbers could be in.
    """
    wanted = series_names(manifest)
    numbers = [names.split_channel(stem_of(file))[1] for file in files]
    is_ordered = manifest.needs_every_input or len(manifest.inputs) == 1
    count = len(wanted) if is_ordered else min(len(files), len(wanted))
    if numbers == list(range(count)) and (is_ordered or any(map(str.isdigit, path.name))):
        given = wanted if is_ordered else [None] * count
        return [Case(path, dict(zip(files, given, strict=True)))]
    return [_alone(file, wanted) for file in files]
