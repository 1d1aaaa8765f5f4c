"""`dicom-node inspect`: what the node would do with some files."""

import json
from typing import TYPE_CHECKING

import typer

from dicom_node.commands.local_files import CalledAe, CallingAe, Paths, find_files, report_search
from dicom_node.commands.options import AsJson, OptionalConfigPath
from dicom_node.logs import printable

if TYPE_CHECKING:
    from dicom_node.planning.plan import PlannedStack


def inspect(
    paths: Paths,
    config: OptionalConfigPath = None,
    as_json: AsJson = False,
    calling_ae: CallingAe = "",
    called_ae: CalledAe = "",
) -> None:
    """List the stacks in files or folders, and which route takes each or why none does."""
    from dicom_node.config.load import default_config, load_config
    from dicom_node.planning.plan import plan

    site = load_config(config) if config else default_config()
    found = find_files(paths)
    for file in found.plain:
        found.set_aside(file, "not a DICOM file")
    instances = found.instances
    problems = [f"{str(path)!r}: {problem}" for path, problem in found.problems.items()]
    report_search(found, lacking=None if instances or problems else "DICOM file")
    stacks = plan(instances, site.routes, site.bundles, calling_ae=calling_ae, called_ae=called_ae)
    for planned in stacks:
        typer.echo(json.dumps(_record(planned)) if as_json else _paragraph(planned))
    for problem in problems:
        unread = {"series_uid": None, "frames": 0, "model": None, "input": None, "reason": problem}
        typer.echo(json.dumps(unread | {"failed": True}) if as_json else f"failed: {problem}")
    if problems or any(planned.job.failed for planned in stacks):
        raise typer.Exit(1)


def _record(planned: "PlannedStack") -> dict[str, object]:
    return {
        "series_uid": planned.stack.first.instance.series_uid,
        "frames": planned.frames,
        "model": planned.job.model,
        "input": planned.input,
        "reason": planned.reason,
        "summary": planned.stack.summary,
        "failed": planned.job.failed,
        "hold": planned.hold,
        "files": [str(instance.path) for instance in planned.stack.instances],
    }


def _paragraph(planned: "PlannedStack") -> str:
    first, *others = planned.stack.instances
    rows, columns, _ = first.frame_shape
    heading = [
        " ".join(filter(None, [first.modality, first.header.text("SeriesDescription")])),
        f"{planned.frames} {'frame' if planned.frames == 1 else 'frames'} of {columns}×{rows}",
        planned.stack.summary,
    ]
    lines = [
        ", ".join(filter(None, heading if rows else heading[:1])),
        f"  series {first.series_uid}",
        f"  in {first.path}" + (f" and {len(others)} more" if others else ""),
        f"  {'failed: ' if planned.job.failed else ''}{planned.reason}",
    ]
    return "\n".join(map(printable, lines))
