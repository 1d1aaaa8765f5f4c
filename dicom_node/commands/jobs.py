"""`dicom-node jobs`"""

import json
import sys
from collections.abc import Callable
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
from dicom_node.errors import NodeError
from dicom_node.ledger import Ledger, decisions
from dicom_node.ledger.jobs import Job
from dicom_node.ledger.states import State
from dicom_node.logs import printable
from dicom_node.spool.folder import spool_root

app = typer.Typer(help="List jobs, or show and steer one.")

JobId = Annotated[int, typer.Argument(metavar="ID")]
JobIds = Annotated[list[int], typer.Argument(metavar="ID...")]


@app.callback(invoke_without_command=True)
def list_jobs(
    context: typer.Context,
    config: ConfigPath = DEFAULT_CONFIG,
    as_json: AsJson = False,
    state: Annotated[State | None, typer.Option(help="Only the jobs in this state.")] = None,
) -> None:
    context.obj = config
    if context.invoked_subcommand:
        return
    ledger = open_ledger(config)
    if as_json:
        for job in ledger.jobs.each(state):
            print(json.dumps(job.summary()))
        return
    spool = _spool(config)
    print(_row("ID", "CREATED", "STATE", "MODEL", "FRAMES", "STUDY", "REASON"))
    for job in ledger.jobs.each(state):
        created, whose = local_time(job.created), _whose(job, ledger, spool)
        print(
            _row(job.id, created, job.state, str(job.made_by) or "-", job.frames, whose, job.reason)
        )
    if ledger.statistics.arriving():
        print("More images are still arriving, or in their quiet time.")
    if waiting := ledger.search.waiting_studies():
        print(f"Studies that wait for more series: {waiting}.")


@app.command()
def show(
    context: typer.Context, job_id: JobId, config: LateConfigPath = None, as_json: AsJson = False
) -> None:
    """Show a job's measurements, results and timeline."""
    ledger = _ledger(context, config)
    job, outcome = ledger.jobs.get(job_id), ledger.jobs.outcome(job_id)
    timeline, peers = ledger.audit.timeline(job_id), ledger.history.at_peers(job)
    series, comparisons = ledger.search.series_of(job), ledger.agreements.of(job_id)
    if as_json:
        more: dict[str, object] = {
            "outcome": outcome and outcome.model_dump(),
            "comparisons": [each.summary() for each in comparisons],
            "timeline": list(map(vars, timeline)),
        }
        more |= {"series": [use.model_dump(exclude={"key"}) for use in series], "at_peers": peers}
        print(json.dumps(job.summary() | {"decision": job.decision} | more))
        return
    print(f"job {job.id} is {job.state}: {job.reason}")
    print(f"of {_whose(job, ledger, _spool(config or context.obj))}")
    print(f"series {printable(job.series_uid)}, {job.frames} frame(s): {job.decision}")
    if job.model:
        print(f"model {job.made_by}")
    for line in [*(f"{use} ({use.series_uid})" for use in series), *job.notes.splitlines()]:
        print(f"  {printable(line)}")
    for peer, has_it in peers.items():
        print(f"  {peer} {'has' if has_it else 'may have'} this result")
    if outcome:
        for measurement in outcome.measurements:
            print(f"  {measurement}")
        for file in outcome.files:
            print(f"  {file.kind}: {file.sop_instance_uid}")
    for comparison in comparisons:
        print("\n    ".join([f"  {comparison.title}", *map(str, comparison.segments)]))
    for remark in filter(None, (run.remark for run in ledger.shadows.of(job_id))):
        print(f"  {remark}")
    for event in timeline:
        print(f"{local_time(event.time)}  {event.action:10}  {event.actor}: {event.detail}")


@app.command()
def retry(context: typer.Context, job_id: JobId, config: LateConfigPath = None) -> None:
    """Send, segment or plan a job again, from the last step that succeeded."""
    print(_ledger(context, config).actions.retry(job_id, shell_user()))


@app.command()
def release(context: typer.Context, job_ids: JobIds, config: LateConfigPath = None) -> None:
    """Send held results."""
    ledger = _ledger(context, config)
    _for_each(job_ids, lambda job_id: decisions.release(ledger, job_id, shell_user()))


@app.command()
def discard(
    context: typer.Context,
    job_ids: JobIds,
    reason: Annotated[str, typer.Option(help="Why, for the audit trail.")] = "",
    config: LateConfigPath = None,
) -> None:
    """Give up on jobs: nothing more of them is sent, and retention may delete their images."""
    ledger = _ledger(context, config)
    _for_each(job_ids, lambda job_id: decisions.discard(ledger, job_id, shell_user(), reason))


def _for_each(job_ids: list[int], decide: Callable[[int], str]) -> None:
    """A job that is refused does not keep the others back. The command then exits with 1."""
    is_refused = False
    for job_id in dict.fromkeys(job_ids):
        try:
            print(decide(job_id))
        except NodeError as error:
            print(f"dicom-node: {error}", file=sys.stderr)
            is_refused = True
    if is_refused:
        raise typer.Exit(1)


def _row(*cells: object) -> str:
    return "{:>6}  {:19}  {:10}  {:20}  {:>6}  {:60}  {}".format(*cells)


def _whose(job: Job, ledger: Ledger, spool: Path) -> str:
    """The name and study date are known only while the spool has the job's images."""
    from dicom_node.ledger.patients import Patient, patient_of

    patient = patient_of(job, ledger, spool) or Patient()
    known = (patient.name, job.patient_id, job.accession, patient.study_date, patient.side)
    return printable(" | ".join(filter(None, known))) or "-"


def _spool(config: Path) -> Path:
    return spool_root(load_config(config).node.data_dir)


def _ledger(context: typer.Context, config: Path | None) -> Ledger:
    """`--config` may come before the subcommand or after it."""
    return open_ledger(config or context.obj)
