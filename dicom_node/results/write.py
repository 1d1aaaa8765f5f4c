"""Encoding a result as the files that its spec asks for."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from pydicom import Dataset

from dicom_node.planning.outcome import Form, Kind, ResultFile
from dicom_node.results.modules import encoded
from dicom_node.results.overlay import overlays
from dicom_node.results.report import report
from dicom_node.results.result import Result
from dicom_node.results.seg import layers, segmentation
from dicom_node.results.uids import Sealer

FORMS: tuple[Form, ...] = ("viewer", "strict")

Objects = list[tuple[Kind, Dataset]]


def write_result(
    result: Result, folder: Path, forms: Sequence[Form] = FORMS
) -> tuple[ResultFile, ...]:
    """Each file is named by its kind and its UID, so results can share a folder."""
    files = []
    for form, objects in _groups(result, forms):
        sealer = Sealer(drafts := [encoded(dataset) for _, dataset in objects], result.key)
        for (kind, dataset), draft in zip(objects, drafts, strict=True):
            uid = sealer.uid(dataset.SOPInstanceUID)
            file = ResultFile(
                name=f"{kind}-{uid}.dcm",
                kind=kind,
                sop_class_uid=dataset.SOPClassUID,
                sop_instance_uid=uid,
                form=form,
            )
            (folder / file.name).write_bytes(sealer.sealed(draft))
            files.append(file)
    return tuple(sorted(files, key=lambda file: file.kind != "seg"))


def _groups(result: Result, forms: Sequence[Form]) -> Iterator[tuple[Form | None, Objects]]:
    """The objects that refer to each other. Forms differ only in a flat picture's geometry."""
    outputs, findings = result.spec.outputs, layers(result)
    for form in (None,) if result.frames[0].plane else forms:
        segs = [(segmentation(result, layer, form), layer) for layer in findings]
        reports: Objects = [("report", report(result, segs, form))] if outputs.report else []
        yield form, [*(("seg", seg) for seg, _ in segs), *reports]
    if outputs.overlay:
        yield None, [("overlay", overlay) for overlay in overlays(result)]
