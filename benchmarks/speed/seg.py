"""Writing a large SEG, beside dcmqi. Both go from source files and masks to a file."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from benchmarks.speed.race import Row, race, timed
from dicom_node.reader.load import load_volume
from dicom_node.results.findings import Finding
from dicom_node.results.result import Result
from dicom_node.results.write import write_result
from dicom_node.sources import LoadedSource, read_frames
from kit.imaging import Bench
from kit.needs import program
from kit.phantoms import Geometry, slices
from segmentation.measurement.measure import measure

SHAPE = (300, 512, 512)


def seg(folder: Path) -> Iterator[Row]:
    bench, geometry = Bench(folder), Geometry(shape=(4, 4), spacing=(1, 1), heights=range(SHAPE[0]))
    blank = {"Rows": 512, "Columns": 512, "PixelData": bytes(2 * 512 * 512)}
    bundle = bench.bundle(segments=3)
    (decision,) = bench.plan(slices(geometry, **blank), bundle, report=False)
    spec = decision.job.spec
    (source,) = spec.sources
    z, y, x = np.ogrid[: SHAPE[0], : SHAPE[1], : SHAPE[2]]
    labels = np.zeros(SHAPE, np.uint8)
    for label, centre in enumerate((100, 256, 412), 1):
        labels[(z - 150) ** 2 / 4 + (y - 256) ** 2 + (x - centre) ** 2 < 75**2] = label
    masks = [labels == label for label in (1, 2, 3)]
    volume = load_volume(read_frames(source.frames, root=folder))

    def ours() -> None:
        segments = bundle.manifest.segments
        findings = list(map(Finding, segments, masks, measure(segments, masks, volume)))
        frames = read_frames(source.frames, root=folder)
        inputs = {"image": LoadedSource(source, frames, volume)}
        write_result(Result(spec, bundle.manifest, inputs, findings), folder)

    image = sitk.GetImageFromArray(labels)
    image.SetOrigin(geometry.origins[0].tolist())
    sitk.WriteImage(image, folder / "labels.nrrd")
    (folder / "meta.json").write_text(json.dumps(_metadata()))
    command = [
        *(program("itkimage2segimage"), "--inputImageList", "labels.nrrd", "--skip", "0"),
        *("--inputMetadata", "meta.json", "--outputDICOM", "dcmqi.dcm"),
        *("--inputDICOMDirectory", source.frames[0].path.parent),
    ]

    def theirs() -> None:
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    seconds = race(lambda: timed(ours), lambda: timed(theirs))
    yield Row("Write a 300×512×512 SEG of three segments", "dcmqi", *seconds)


def _metadata() -> dict[str, object]:
    code = {"CodeValue": "85756007", "CodingSchemeDesignator": "SCT", "CodeMeaning": "Tissue"}
    segment = {
        "SegmentAlgorithmType": "MANUAL",
        "SegmentedPropertyCategoryCodeSequence": code,
        "SegmentedPropertyTypeCodeSequence": code,
    }
    segments = [{"labelID": label, **segment} for label in (1, 2, 3)]
    return {"SeriesNumber": "300", "InstanceNumber": "1", "segmentAttributes": [segments]}
