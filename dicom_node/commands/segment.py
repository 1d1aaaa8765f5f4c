"""`dicom-node segment`: the node's job on local files, with no network."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dicom_node.commands.local_files import (
    CalledAe,
    CallingAe,
    Paths,
    find_files,
    report_search,
    tracked,
)
from dicom_node.commands.options import AsJson, OptionalConfigPath
from dicom_node.logs import printable

if TYPE_CHECKING:
    from dicom_node.local.case_result import CaseResult
    from dicom_node.local.cohort import Models
    from dicom_node.local.folder import ResultsFolder


def segment(
    paths: Paths,
    out: Annotated[Path, typer.Option(file_okay=False, help="The folder to write results into.")],
    config: OptionalConfigPath = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME_OR_DIR",
            help="Use this model instead of the routes. Files that are not DICOM need it.",
        ),
    ] = None,
    release: Annotated[bool, typer.Option("--release", help="Also write what is held.")] = False,
    one_case: Annotated[
        bool,
        typer.Option("--one-case", help="Take all the volumes as one case, whatever their names."),
    ] = False,
    as_json: AsJson = False,
    calling_ae: CallingAe = "",
    called_ae: CalledAe = "",
) -> None:
    """Segment DICOM, pictures, NIfTI or NRRD, and write masks and measurements to a folder."""
    from dicom_node.local.cohort import tasks_for

    models, states = _models(config, model, release=release), set[str]()
    with _results_folder(out) as results:
        found = find_files(paths)
        found.instances = [
            each
            for each in found.instances
            if not (each.is_result and out.samefile(each.path.parent))
        ]
        titles = {"calling_ae": calling_ae, "called_ae": called_ae}
        tasks = tasks_for(found, models, one_case=one_case, **titles)
        report_search(found, lacking=None if tasks else "image" if model else "DICOM file")
        for task in tracked(tasks, "Segmenting", in_logs=True):
            result, written = _kept(task.run(), results, release=release)
            print(_as_json(result, written) if as_json else _as_text(result, written), flush=True)
            states.add(result.state)
            del result  # or its images would stay in memory beside the next case's
    typer.echo(f"The measurements are in {results.table.path}", err=True)
    if "held" in states and not release:
        typer.echo("What is held was not written; --release writes it too.", err=True)
    if "failed" in states:
        raise typer.Exit(1)


def _models(config: Path | None, model: str | None, *, release: bool) -> "Models":
    from dicom_node.config.load import default_config, load_config
    from dicom_node.local.cohort import Models
    from segmentation.bundle import find_bundle

    site = load_config(config) if config else None
    if model is not None:
        return Models.only(find_bundle(model), hold_unsuited=release)
    site = site or default_config()
    return Models(site.routes, site.bundles)


def _results_folder(out: Path) -> "ResultsFolder":
    from dicom_node.local.folder import ResultsFolder

    try:
        return ResultsFolder(out)
    except OSError as error:
        raise typer.BadParameter(
            f"cannot make {out}: {error.strerror}", param_hint="--out"
        ) from None


def _kept(
    result: "CaseResult", results: "ResultsFolder", *, release: bool
) -> tuple["CaseResult", list[Path]]:
    """The result as it was entered in the folder, and its files. A held one needs a release."""
    if result.holds and not release:
        result = replace(result, findings=())
    try:
        return result, results.add(result)
    except (OSError, MemoryError) as error:
        return (failed := result.failed(error)), results.add(failed)


def _as_text(result: "CaseResult", written: Sequence[Path]) -> str:
    source = None if str(result.source) in result.reason else str(result.source)
    lines = [": ".join(filter(None, [result.state, source, result.reason]))]
    lines += [
        f"  {each}" for each in (*result.series, *result.notes, *result.measurements.values())
    ]
    lines += [f"  wrote {path}" for path in written]
    return "\n".join(map(printable, lines))


def _as_json(result: "CaseResult", written: Sequence[Path]) -> str:
    shown = ("state", "reason", "case", "series_uid", "source", "inputs", "series", "notes")
    row = {key: getattr(result, key) for key in shown} | {
        "holds": [hold.code for hold in result.holds],
        "outputs": written,
        "measurements": [m.model_dump(exclude_none=True) for m in result.measurements.values()],
    }
    return json.dumps(row, default=str)
