"""`dicom-node corrections`"""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from dicom_node.commands.ledger import local_time, open_ledger
from dicom_node.commands.options import (
    DEFAULT_CONFIG,
    AsJson,
    ConfigPath,
    LateConfigPath,
    shell_user,
)
from dicom_node.config.load import load_config
from dicom_node.errors import ConfigError, NodeError
from dicom_node.ledger import Ledger

app = typer.Typer(help="List the SEGs that people have corrected, or export them to train on.")


@app.callback(invoke_without_command=True)
def list_corrections(
    context: typer.Context,
    config: ConfigPath = DEFAULT_CONFIG,
    as_json: AsJson = False,
    every: Annotated[
        bool, typer.Option("--all", help="Also the SEGs that no person made.")
    ] = False,
) -> None:
    context.obj = config
    if context.invoked_subcommand:
        return
    ledger = open_ledger(config)
    corrections = list(ledger.corrections.each(also_ignored=every))
    if not (corrections or as_json):
        print("No SEG that a person made or edited has come.")
    for correction in corrections:
        comparisons = ledger.agreements.of(correction.job_id) if correction.job_id else []
        own = [each for each in comparisons if each.correction_id == correction.id]
        segments = [s for each in own if not each.is_shadow for s in each.segments]
        reason = correction.reason or "it is yet to be compared"
        if correction.job_id and not own:
            reason += ", which a newer one replaces"
        if as_json:
            keys = ("id", "sop_uid", "received", "state", "job_id")
            more = {"reason": reason, "segments": [each.model_dump() for each in segments]}
            print(json.dumps({key: getattr(correction, key) for key in keys} | more))
            continue
        print(f"{correction.id:6}  {local_time(correction.received)}  {reason}")
        for segment in segments:
            print(f"        {segment}")


@app.command()
def export(
    context: typer.Context,
    out: Annotated[Path, typer.Option(help="A new or empty folder.")],
    released: Annotated[
        bool, typer.Option("--released", help="Add the results that a person released unchanged.")
    ] = False,
    model: Annotated[str, typer.Option(help="Only this model's cases.")] = "",
    peer: Annotated[str | None, typer.Option(help="The peer to fetch deleted images from.")] = None,
    config: LateConfigPath = None,
) -> None:
    """Write the corrected SEGs with their images, as a data set for `adaptive-unet train`."""
    from dicom_node.backfill.export import Exporter, cases, folder_name

    site = load_config(config or context.obj)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise ConfigError(f"{out} is not an empty folder, and older cases would mix with the new")
    ledger = Ledger(site.node.data_dir)
    exporter, written = Exporter(site, ledger, peer=peer), 0
    if not (wanted := cases(ledger, released=released, model=model)):
        raise NodeError("there is no corrected case to export: see `dicom-node corrections`")
    out.mkdir(mode=0o700, parents=True, exist_ok=True)
    is_mixed = len({case.job.model_name for case in wanted}) > 1
    for case in wanted:
        job = case.job
        try:
            folder = exporter.write(case, out / folder_name(job.model_name) if is_mixed else out)
        except NodeError as error:
            print(f"dicom-node: job {job.id} is left out: {error}", file=sys.stderr)
            continue
        how, written = "corrected" if case.is_corrected else "released", written + 1
        ledger.audit.record(shell_user(), "exported", f"as {how}", job_id=job.id)
        print(f"{how:9}  {folder}", flush=True)
    apart = ", with a folder for each model" if is_mixed else ""
    print(f"Wrote {written} of {len(wanted)} case(s) to {out}{apart}. They name their patients.")
    raise typer.Exit(int(written < len(wanted)))
