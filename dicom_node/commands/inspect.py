"""`dicom-node inspect`: what the node would do with some files."""

import json
from typing import TYPE_CHECKING

import typer

from dicom_node.commands.local_files import CalledAe, CallingAe, Paths, read_files
from dicom_node.commands.options import AsJson, OptionalConfigPath
from dicom_node.logs import printable

if TYPE_CHECKING:
    from dicom_node.planning.plan import Decision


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
    instances, problems = read_files(paths, calling_ae=calling_ae, called_ae=called_ae)
    decisions = plan(instances, site.routes, site.bundles)
    for decision in decisions:
        typer.echo(json.dumps(_record(decision)) if as_json else _paragraph(decision))
    for problem in problems:
        unread = {"series_uid": None, "frames": 0, "model": None, "reason": problem, "failed": True}
        typer.echo(json.dumps(unread) if as_json else f"failed: {problem}")
    if problems or any(decision.failed for decision in decisions):
        raise typer.Exit(1)


def _record(decision: "Decision") -> dict[str, object]:
    return {
        "series_uid": decision.series_uid,
        "frames": decision.frames,
        "model": decision.route.model if decision.route else None,
        "reason": decision.reason,
        "summary": decision.summary,
        "failed": decision.failed,
        "hold": decision.order.hold if decision.order else None,
        "files": [str(instance.path) for instance in decision.instances],
    }


def _paragraph(decision: "Decision") -> str:
    first, others = decision.instances[0], len(decision.instances) - 1
    rows, columns, _ = first.frame_shape
    heading = [
        " ".join(filter(None, [first.modality, first.header.text("SeriesDescription")])),
        f"{decision.frames} {'frame' if decision.frames == 1 else 'frames'} of {columns}×{rows}",
        decision.summary,
    ]
    lines = [
        ", ".join(filter(None, heading if rows else heading[:1])),
        f"  series {decision.series_uid}",
        f"  in {first.path}" + (f" and {others} more" if others else ""),
        f"  {'failed: ' if decision.failed else ''}{decision.reason}",
    ]
    return "\n".join(map(printable, lines))
