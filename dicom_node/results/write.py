"""The table of writers, and the encoding of a result as the files that its spec asks for.

docs/architecture.md lists what a new kind of object needs besides its row in `WRITERS`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydicom import Dataset

from dicom_node.planning.outcome import Form, Kind, ResultFile
from dicom_node.results.modules import encoded
from dicom_node.results.overlay import overlays
from dicom_node.results.report import reports
from dicom_node.results.result import Result
from dicom_node.results.rtstruct import structure_sets
from dicom_node.results.seg import segmentations
from dicom_node.results.uids import FinalUids

FORMS: tuple[Form, ...] = ("viewer", "strict")


@dataclass(frozen=True)
class Writer:
    """How one kind of object is made.

    Attributes:
        with_seg: Whether it is the SEG or refers to it. It is then made for each form of the SEG.
    """

    objects: Callable[[Result, Form | None], Iterable[Dataset]]
    with_seg: bool = False


WRITERS: dict[Kind, Writer] = {
    "seg": Writer(segmentations, with_seg=True),
    "report": Writer(reports, with_seg=True),
    "overlay": Writer(overlays),
    "rtstruct": Writer(structure_sets),
}


def write_result(
    result: Result, folder: Path, forms: Sequence[Form] = FORMS
) -> tuple[ResultFile, ...]:
    """Write a result's objects into a folder.

    Each file is named by its kind and its UID, so that results can share a folder.
    """
    files = []
    for form, kinds in _groups(result, forms):
        objects = [(kind, each) for kind in kinds for each in WRITERS[kind].objects(result, form)]
        final_uids = FinalUids(drafts := [encoded(dataset) for _, dataset in objects], result.key)
        for (kind, dataset), draft in zip(objects, drafts, strict=True):
            uid = final_uids.uid(dataset.SOPInstanceUID)
            file = ResultFile(
                name=f"{kind}-{uid}.dcm",
                kind=kind,
                sop_class_uid=dataset.SOPClassUID,
                sop_instance_uid=uid,
                form=form,
            )
            (folder / file.name).write_bytes(final_uids.filled_in(draft))
            files.append(file)
    return tuple(sorted(files, key=lambda file: file.kind != "seg"))


def _groups(result: Result, forms: Sequence[Form]) -> Iterator[tuple[Form | None, list[Kind]]]:
    """Group the kinds of object that may refer to each other, once for each form.

    Only the SEG of a flat picture has several forms, which differ in their geometry.
    """
    wanted = [kind for kind in WRITERS if kind == "seg" or getattr(result.spec.outputs, kind)]
    for form in (None,) if result.frames[0].plane else forms:
        yield form, [kind for kind in wanted if WRITERS[kind].with_seg]
    yield from ((None, [kind]) for kind in wanted if not WRITERS[kind].with_seg)
