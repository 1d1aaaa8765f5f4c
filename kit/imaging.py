"""Running the imaging code on test files, and reading back what it wrote."""

import subprocess
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np
from pydicom import dcmread

from dicom_node.job import LoadedModel, run_job
from dicom_node.planning.outcome import Outcome
from dicom_node.planning.plan import jobs_of, plan
from dicom_node.planning.routes import Route
from dicom_node.planning.spec import JobSpec
from dicom_node.reader.instance import read_instance
from kit.bundles import study_bundle, threshold_bundle
from kit.needs import program, shared_data
from kit.phantoms import save
from segmentation.bundle import find_bundle, write_manifest
from segmentation.manifest import Code

PHOTOGRAPHIC = ("OP", "XC", "OT")
BRAIN = Code(value="12738006", scheme="SCT", meaning="Brain")
TUMOUR = {
    "type": Code(value="108369006", scheme="SCT", meaning="Neoplasm"),
    "site": BRAIN,
    "measurements": ("lesions", "side", "diameters"),
}


class Bench:
    """Plans and runs jobs in one test's folder, with bundles that mark what is bright."""

    def __init__(self, folder):
        self.folder, self._numbers = folder, count()
        self.bundle = cache(self._bundle)
        self.study_bundle = cache(lambda: find_bundle(study_bundle(self.new_folder())))
        self._models = {}

    def _bundle(self, dimensions=3, **settings):
        settings.setdefault("modalities", PHOTOGRAPHIC if dimensions == 2 else ("MR", "CT"))
        return find_bundle(threshold_bundle(self.new_folder(), dimensions=dimensions, **settings))

    def declaring(self, keys, dimensions=3, **settings):
        """A bundle with these keys in each of its segments."""
        bundle = self._bundle(dimensions, **settings)
        segments = tuple(each.model_copy(update=keys) for each in bundle.manifest.segments)
        write_manifest(bundle.path, bundle.manifest.model_copy(update={"segments": segments}))
        return find_bundle(bundle.path)

    def new_folder(self):
        (folder := self.folder / str(next(self._numbers))).mkdir()
        return folder

    def instances(self, sources):
        """`sources` are all data sets or all paths."""
        paths = sources if isinstance(sources[0], Path) else save(sources, self.new_folder())
        return [read_instance(path) for path in paths]

    def plan(self, sources, bundle=None, **route):
        routes = [Route(model="test", send_to=["pacs"], **route)]
        return plan(self.instances(sources), routes, {"test": bundle or self.bundle()})

    def run(self, sources, bundle=None, *, forms=("viewer",), **route):
        """The one job with work among `sources`, which may be a stack or a study."""
        jobs = jobs_of(self.plan(sources, bundle, **route))
        specs = [job.spec for job in jobs if job.spec]
        assert len(specs) == 1, [job.reason for job in jobs]
        return self.run_spec(specs[0], bundle, forms=forms)

    def run_spec(self, spec, bundle=None, *, forms=("viewer",)):
        out, bundle = self.new_folder(), bundle or self.bundle()
        if bundle.digest not in self._models:
            self._models[bundle.digest] = LoadedModel(bundle)
        outcome = run_job(spec, self._models[bundle.digest], root=Path(), out=out, forms=forms)
        return Job(spec, outcome, out)


@dataclass
class Job:
    spec: JobSpec
    outcome: Outcome
    folder: Path

    def paths(self, kind=None):
        return [self.folder / file.name for file in self.outcome.files if kind in (None, file.kind)]

    def read(self, kind="seg"):
        (path,) = self.paths(kind)
        return dcmread(path)

    def errors(self):
        return [error for path in self.paths() for error in dciodvfy_errors(path)]


def scanner_files(name):
    """The DICOM files directly in one folder of the public data."""
    return sorted(shared_data(f"dicom/{name}").glob("*.dcm"))


def dciodvfy_errors(path):
    checked = subprocess.run([program("dciodvfy"), path], capture_output=True, errors="replace")
    assert checked.stderr, "dciodvfy names the kind of object, at the least"
    return [line for line in checked.stderr.splitlines() if "Error" in line or "Abort" in line]


def seg_masks(seg):
    """bool (segments, frames, rows, columns) of a BINARY SEG, in its own order of frames."""
    return seg.pixel_array.reshape(len(seg.SegmentSequence), -1, seg.Rows, seg.Columns) > 0


def seg_points(seg):
    """(frames, rows, columns, 3): where the SEG itself says that each of its voxels lies."""
    shared = seg.SharedFunctionalGroupsSequence[0]
    axes = np.reshape(shared.PlaneOrientationSequence[0].ImageOrientationPatient, (2, 3))[::-1]
    spacing = np.array(shared.PixelMeasuresSequence[0].PixelSpacing)
    frames = seg.PerFrameFunctionalGroupsSequence[: seg.NumberOfFrames // len(seg.SegmentSequence)]
    origins = np.array([frame.PlanePositionSequence[0].ImagePositionPatient for frame in frames])
    offsets = np.moveaxis(np.indices((seg.Rows, seg.Columns)), 0, -1) * spacing
    return origins[:, None, None] + offsets @ axes
