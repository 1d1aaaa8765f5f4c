"""A model for use from Python, which runs what `dicom-node segment` runs."""

import warnings
from collections.abc import Iterator
from pathlib import Path

from dicom_node.local.case_result import CaseResult
from dicom_node.local.cohort import Models, Task, tasks_for
from dicom_node.local.search import LABELS, search
from segmentation.bundle import find_bundle


class Model:
    """A bundle with its weights in memory. Raises BundleError if it is missing or broken."""

    def __init__(self, name_or_folder: str | Path) -> None:
        bundle = find_bundle(name_or_folder)
        self.manifest, self._models = bundle.manifest, Models.only(bundle)
        self._models.loaded(self.manifest.name)

    def segment(self, *paths: str | Path, one_case: bool = False) -> CaseResult:
        """Segment the one image, case or study in these files or folders.

        Args:
            one_case: Whether all the plain files are one case, whatever their names.

        Raises:
            FileNotFoundError: A path does not exist.
            ValueError: A file can't be read, or there is no case for the model, or several.
        """
        tasks, notes = self._tasks(paths, one_case=one_case)
        meant = [task for task in tasks if task.work or task.planned.state != "skipped"]
        if not meant:
            reasons = dict.fromkeys(task.planned.reason for task in tasks)
            raise ValueError(". ".join(["there is no image for the model", *reasons, *notes]))
        if len(meant) > 1 and meant[0].planned.state != "failed":
            raise ValueError(f"there are {len(meant)} cases, not one; use segment_each")
        if not (result := meant[0].run()).findings:
            raise ValueError(f"{result.source}: {result.reason}")
        return result

    def segment_each(self, *paths: str | Path) -> Iterator[CaseResult]:
        """A result for each case in turn. One that failed or was skipped says why."""
        return map(Task.run, self._tasks(paths, one_case=False)[0])

    def _tasks(
        self, paths: tuple[str | Path, ...], *, one_case: bool
    ) -> tuple[list[Task], list[str]]:
        """The tasks, and notes on the files that are passed over, which are warnings too."""
        given = [Path(path).expanduser() for path in paths]
        for path in given:
            path.stat()
        found = search(given)
        tasks = tasks_for(found, self._models, one_case=one_case)
        for why, note in found.notes.items():
            if why != LABELS:
                warnings.warn(note, stacklevel=3)
        return tasks, list(found.notes.values())
