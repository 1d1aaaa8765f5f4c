"""Cases as the node exports them: images, the node's own result, and a person's correction."""

import json
import shutil

import numpy as np

from kit.imaging import Bench
from tests.training import layouts

NAMES = {"t1ce": "T1 +C", "flair": "FLAIR", "t1": "T1", "image": ""}


def write_study(folder, seed, inputs, *, named=True):
    """A series for each input, and the labels: 1 for the ball and 2 for its core."""
    voxels, labels = layouts.phantom(seed)
    shared = {"StudyInstanceUID": f"1.2.{seed + 1}", "PatientID": f"P{seed}"}
    series = {
        name: layouts.write_series(
            folder / "images" / name, voxels, **shared, SeriesDescription=NAMES[name] * named
        )
        for name in inputs
    }
    return series, labels


def write_result(folder, bundle, **route):
    """Put the node's SEGs for the images of a case into its folder, and return their paths."""
    (scratch := folder.parent / f".{folder.name}").mkdir()
    job = Bench(scratch).run(sorted((folder / "images").glob("*/*")), bundle, **route)
    paths = [shutil.move(path, folder / f"ai-{n}.dcm") for n, path in enumerate(job.paths("seg"))]
    shutil.rmtree(scratch)
    return paths


def write_record(folder, series, segments, approved=()):
    inputs = {name: images[0].SeriesInstanceUID for name, images in series.items()}
    record = {"format": 1, "inputs": inputs, "segments": segments, "approved": approved}
    (folder / "case.json").write_text(json.dumps(record))


def write_corrected(folder, seed, inputs, segments, *, named=True):
    """A case whose first segment is corrected to the ball, and each other to its core."""
    series, labels = write_study(folder, seed, inputs, named=named)
    masks = {label: labels > np.sign(at) for at, label in enumerate(segments)}
    layouts.write_seg(folder / "seg-1.dcm", series[inputs[0]], masks)
    write_record(folder, series, segments)
    return labels
