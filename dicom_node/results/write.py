"""Encoding a result as the files that its order asks for."""

from collections.abc import Iterator
from pathlib import Path

from pydicom import Dataset

from dicom_node.planning.order import Form, Kind, ResultFile
from dicom_node.results.overlay import overlays
from dicom_node.results.report import report
from dicom_node.results.result import Result
from dicom_node.results.seg import layers, segmentation
from dicom_node.results.stamp import save


def write_result(result: Result, folder: Path) -> tuple[ResultFile, ...]:
    """Each file is named by its kind and its UID, so results can share a folder."""
    files = []
    for kind, form, dataset in _objects(result):
        file = ResultFile(
            name=f"{kind}-{dataset.SOPInstanceUID}.dcm",
            kind=kind,
            sop_class_uid=dataset.SOPClassUID,
            sop_instance_uid=dataset.SOPInstanceUID,
            form=form,
        )
        save(dataset, folder / file.name)
        files.append(file)
    return tuple(sorted(files, key=lambda file: file.kind != "seg"))


def _objects(result: Result) -> Iterator[tuple[Kind, Form | None, Dataset]]:
    """Forms differ only in the geometry that they give the SEG of a flat picture."""
    outputs, findings = result.order.outputs, layers(result)
    for form in (None,) if result.frames[0].plane else dict.fromkeys(result.order.forms):
        segs = [(segmentation(result, layer, form), layer) for layer in findings]
        yield from (("seg", form, seg) for seg, _ in segs)
        if outputs.report:
            yield "report", form, report(result, segs, form)
    if outputs.overlay:
        yield from (("overlay", None, overlay) for overlay in overlays(result))
