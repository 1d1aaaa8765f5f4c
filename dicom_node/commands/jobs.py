"""`dicom-node jobs`"""

import json
from pathlib import Path
from typing import Annotated

import typer

from dicom_node.commands.ledger import local_time, open_ledger
from dicom_node.commands.options import DEFAULT_CONFIG, AsJson, ConfigPath, shell_user
from dicom_node.ledger import Ledger
from dicom_node.ledger.states import State
from dicom_node.logs import printable

app = typer.Typer(help="List jobs, or show and steer one.")

JobId = Annotated[int, typer.Argument(metavar="ID")]
LateConfigPath = Annotated[
    Path | None, typer.Option("--config", "-c", help="The configuration file.")
]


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
    if not as_json:
        print(f"{'ID':>6}  {'CREATED':19}  {'STATE':10}  {'MODEL':16}  {'FRAMES':>6}  REASON")
    for job in ledger.jobs.each(state):
        print(
            json.dumps(job.summary())
            if as_json
            else f"{job.id:6}  {local_time(job.created)}  {job.state:10}  {job.model or '-':16}  "
            f"{job.frames:6}  {job.reason}"
        )
    if not as_json and ledger.statistics.arriving():
        print("More images are still arriving, or in their quiet time.")
    if not as_json and (waiting := ledger.search.waiting_studies()):
        print(f"Studies that wait for more series: {waiting}.")


@app.command()
def show(
    context: typer.Context, job_id: JobId, config: LateConfigPath = None, as_json: AsJson = False
) -> None:
    """Show a job's measurements, results and timeline."""
    ledger = _ledger(context, config)
    job, outcome = ledger.jobs.get(job_id), ledger.jobs.outcome(job_id)
    timeline, peers = ledger.audit.timeline(job_id), ledger.history.at_peers(job)
    series = ledger.search.series_of(job)
    if as_json:
        more: dict[str, object] = {
            "outcome": outcome and outcome.model_dump(),
            "timeline": list(map(vars, timeline)),
        }
        more |= {"series": [use.model_dump(exclude={"key"}) for use in series], "at_peers": peers}
        print(json.dumps(job.summary() | {"decision": job.decision} | more))
        return
    print(f"job {job.id} is {job.state}: {job.reason}")
    print(f"series {printable(job.series_uid)}, {job.frames} frame(s): {job.decision}")
    for line in [*(f"{use} ({use.series_uid})" for use in series), *job.notes.splitlines()]:
        print(f"  {printable(line)}")
    for peer, has_it in peers.items():
        print(f"  {peer} {'has' if has_it else 'may have'} this result")
    if outcome:
        for measurement in outcome.measurements:
            print(f"  {measurement.label}: {measurement.value:.4g} {measurement.unit}")
        for file in outcome.files:
            print(f"  {file.kind}: {file.sop_instance_uid}")
    for event in timeline:
        print(f"{local_time(event.time)}  {event.action:10}  {event.actor}: {event.detail}")


@app.command()
def retry(context: typer.Context, job_id: JobId, config: LateConfigPath = None) -> None:
    """Send, segment or plan a job again, from the last step that succeeded."""
    print(_ledger(context, config).actions.retry(job_id, shell_user()))


@app.command()
def release(context: typer.Context, job_id: JobId, config: LateConfigPath = None) -> None:
    """Send a held result."""
    print(_ledger(context, config).actions.release(job_id, shell_user()))


@app.command()
def discard(context: typer.Context, job_id: JobId, config: LateConfigPath = None) -> None:
    """Give up on a job: nothing more of it is sent, and retention may delete its images."""
    print(_ledger(context, config).actions.discard(job_id, shell_user()))


def _ledger(context: typer.Context, config: Path | None) -> Ledger:
    """`--config` may come before the subcommand or after it."""
    return open_ledger(config or context.obj)
