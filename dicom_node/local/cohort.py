"""The work that some files call for, as tasks that each read their own images when they run."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Self

from dicom_node.job import LoadedModel
from dicom_node.local.case_result import CaseResult
from dicom_node.local.cases import Case, cases_of, label_files
from dicom_node.local.dicom import as_planned, segment_job
from dicom_node.local.plain import segment_case
from dicom_node.local.search import LABELS, Found
from dicom_node.planning.outcome import JobError
from dicom_node.planning.plan import plan
from dicom_node.planning.planned import PlannedJob
from dicom_node.planning.routes import Route
from dicom_node.reader.splitting import grouped
from segmentation.bundle import Bundle
from segmentation.files.names import PICTURES, suffix_of


@dataclass(frozen=True)
class Task:
    """A case as far as it is known before any pixel is read, and any work that remains."""

    planned: CaseResult
    work: Callable[[], CaseResult] | None = None

    def run(self) -> CaseResult:
        """Do the work.

        A case that fails says why in its result, and so does not stop the others.
        """
        try:
            return self.work() if self.work else self.planned
        except (JobError, OSError, MemoryError) as error:
            return self.planned.failed(error)


@dataclass(frozen=True)
class Models:
    """Which model gets which image. Each is loaded when it is first needed.

    Attributes:
        routes: These choose for DICOM.
        for_plain_files: The name of the bundle that gets every other file, if any does.
    """

    routes: Sequence[Route]
    bundles: Mapping[str, Bundle]
    for_plain_files: str | None = None
    _loaded: dict[str, LoadedModel] = field(default_factory=dict)

    @classmethod
    def only(cls, bundle: Bundle, *, hold_unsuited: bool = False) -> Self:
        """Offer every image to this one model."""
        name = bundle.manifest.name
        route = Route(model=name, unsuited="hold" if hold_unsuited else "skip", send_to=["nowhere"])
        return cls([route], {name: bundle}, name)

    def loaded(self, name: str) -> LoadedModel:
        if name not in self._loaded:
            self._loaded[name] = LoadedModel(self.bundles[name])
        return self._loaded[name]


def tasks_for(found: Found, models: Models, *, one_case: bool = False, **titles: str) -> list[Task]:
    """Return a task for each case, with the failures first.

    Files of no use to the models are set aside in `found`.

    Args:
        one_case: Whether all the plain files are one case, whatever their names.
        titles: The AE titles that the routes see.
    """
    folders = [path if path.is_dir() else path.parent for path in found.paths]
    name_of = partial(_name, os.path.commonpath(list(map(os.path.abspath, folders))))
    plain = list(_plain_tasks(found, models, name_of, one_case=one_case))
    failures = [
        Task(CaseResult("failed", f"{str(path)!r}: {problem}", str(name_of(path)), path))
        for path, problem in found.problems.items()
    ]
    return [*failures, *_dicom_tasks(found, models, name_of, titles), *plain]


def _name(root: str, path: Path) -> Path:
    """Return a path relative to the root, or the root's own name for the root itself."""
    return Path(relative if (relative := os.path.relpath(path, root)) != "." else Path(root).name)


def _dicom_tasks(
    found: Found, models: Models, name_of: Callable[[Path], Path], titles: Mapping[str, str]
) -> Iterator[Task]:
    """Yield a task for each planned job.

    A case is named by its folder, or by its first file if the folder holds other cases too.
    """

    def work(job: PlannedJob, planned: CaseResult) -> CaseResult:
        assert job.spec
        return segment_job(job, models.loaded(job.spec.model), planned)

    stacks = plan(found.instances, models.routes, models.bundles, **titles)
    jobs = [
        (own[0].job, [instance.path for each in own for instance in each.stack.instances])
        for own in grouped(stacks, lambda each: id(each.job)).values()
    ]
    folders = [Path(os.path.commonpath(list(map(os.path.abspath, files)))) for _, files in jobs]
    sharing = Counter(folder for folder, (job, _) in zip(folders, jobs, strict=True) if job.spec)
    for folder, (job, files) in zip(folders, jobs, strict=True):
        source = job.spec.sources[0].frames[0].path if job.spec else files[0]
        name = str(name_of(source if sharing[folder] > 1 else folder))
        planned = as_planned(job, case=name, source=source)
        yield Task(planned, partial(work, job, planned) if job.spec else None)


def _plain_tasks(
    found: Found, models: Models, name_of: Callable[[Path], Path], *, one_case: bool
) -> Iterator[Task]:
    if (model := models.for_plain_files) is None:
        for file in found.plain:
            found.set_aside(file, "not a DICOM file, so it needs --model")
        return

    def work(case: Case) -> CaseResult:
        return segment_case(case, models.loaded(model), name=name_of(case.path))

    manifest, files = models.bundles[model].manifest, dict.fromkeys(found.plain)
    for file in found.plain:
        if manifest.dimensions == 3 and suffix_of(file) in PICTURES:
            found.set_aside(file, "a picture, and the model takes volumes")
            del files[file]
    for file in label_files(list(files)):
        found.passed_over[LABELS].append(file)  # a shell's * may have named it
        del files[file]
    for case in cases_of(list(files), manifest, as_one=one_case):
        name, own = str(name_of(case.path)), list(case.files)
        yield Task(CaseResult("skipped", "", name, own[0], model, own), partial(work, case))
