"""Grouping plain files into cases by their names, without the label files that lie among them.

Files are joined only where their names show them to be one case's, since a wrong guess would mix
two patients.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from dicom_node.reader.contrast import contrast_named
from dicom_node.reader.sequences import FLAIR, T1, T1CE, T2, weighting_named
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
        files: Each with the sequences that it may be, the likeliest first. No name means any.
        is_guessed: Whether only numbers joined the files, which could as well be patients'.
    """

    path: Path
    files: Mapping[Path, tuple[str, ...]]
    is_guessed: bool = False


def series_names(manifest: Manifest) -> list[str]:
    """The series that a model reads together, as inputs or as the channels of its one input."""
    runtime = manifest.runtime
    if isinstance(runtime, Runtime) and manifest.dimensions == 3 and runtime.channel_names[1:]:
        return list(map(names.sequence_named, runtime.channel_names))
    return list(map(names.sequence_named, manifest.inputs))


def cases_of(files: Sequence[Path], manifest: Manifest, *, as_one: bool = False) -> list[Case]:
    """Group files into cases. With `as_one`, they are all one case, whatever their names."""
    wanted = series_names(manifest)
    if as_one and files:
        return [_case(files[0].with_name(stem_of(files[0]) or "image"), files, wanted)]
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
    """Yield the files that hold labels.

    They have few values, and are named either as labels are or after a case whose other files name
    their sequences.
    """
    for folder, siblings in grouped(files, lambda file: file.parent).items():
        split = {file: names.split_sequence(stem_of(file)) for file in siblings}
        cases = tuple({each.case for each in split.values() if each.sequence})
        is_for_labels = names.LABELS.match(folder.resolve().name)
        for file, (stem, sequence, _) in split.items():
            is_attached = not sequence and stem.startswith(cases)
            if (is_for_labels or is_attached or names.LABELS.search(stem)) and _holds_labels(file):
                yield file


def _holds_labels(file: Path) -> bool:
    try:
        return has_few_values(read_file(file).image)
    except (FileError, MemoryError):  # it is then reported as an image that can't be read
        return False


def _key(file: Path, wanted: Sequence[str]) -> tuple[Path, str, bool]:
    """Return a file's folder, its case's name, and whether it is a numbered channel."""
    name, sequence, _ = names.split_sequence(stem_of(file), wanted)
    if sequence:
        return file.parent, name, False
    name, number = names.split_channel(name)
    return (file.parent, file.name, False) if number is None else (file.parent, name, True)


def _named(path: Path, files: Sequence[Path], wanted: Sequence[str]) -> list[Case]:
    """Make a case of files that name their sequences.

    If a sequence is there in two formats, each format is a case of its own.
    """
    is_repeated = len({_sequences(file, wanted) for file in files}) < len(files)
    return [
        _case(path, some, wanted) if len(some) > 1 else _alone(some[0], wanted)
        for some in grouped(files, lambda file: is_repeated and suffix_of(file)).values()
    ]


def _numbered(path: Path, files: Sequence[Path], manifest: Manifest) -> list[Case]:
    """The numbers are a case's channels if they count from 0, and the model takes so many.

    A model that tells its inputs apart by their pixels has no order that the numbers could be in.
    """
    wanted = series_names(manifest)
    numbers = [names.split_channel(stem_of(file))[1] for file in files]
    is_ordered = manifest.needs_every_input or len(manifest.inputs) == 1
    count = len(wanted) if is_ordered else min(len(files), len(wanted))
    if numbers != list(range(count)) or count == 1:
        return [_alone(file, wanted) for file in files]
    given = {file: (wanted[at],) if is_ordered else () for at, file in enumerate(files)}
    return [Case(path, given, is_guessed=True)]


def _alone(file: Path, wanted: Sequence[str]) -> Case:
    return _case(file.parent / (stem_of(file) or "image"), [file], wanted)


def _case(path: Path, files: Sequence[Path], wanted: Sequence[str]) -> Case:
    """A file that could be two sequences is not the one that another file clearly is."""
    options = {file: _sequences(file, wanted) for file in files}
    clear = {own[0] for own in options.values() if len(own) == 1}
    return Case(
        path, {f: tuple(s for s in own if s not in clear) or own for f, own in options.items()}
    )


def _sequences(file: Path, wanted: Sequence[str]) -> tuple[str, ...]:
    """What it may be. The words after "T1" or "T2" are read as in a series' description.

    Those before may name the case, so they only say which sequence is the likelier.
    """
    _, sequence, ending = names.split_sequence(stem := stem_of(file), wanted)
    if sequence == T1:
        either = (T1CE, T1) if contrast_named(stem) else (T1, T1CE)
        return {True: (T1CE,), False: (T1,), None: either}[contrast_named(ending)]
    if sequence == T2:
        finer = weighting_named(ending.casefold()) or T2
        return (T2, FLAIR) if finer == T2 else (finer,)
    return (sequence,) if sequence else ()
