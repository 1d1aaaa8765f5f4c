"""`dicom-node segment`: the node's job on local files, with no network."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from dicom_node import holds
from dicom_node.commands.local_files import (
    CalledAe,
    CallingAe,
    Paths,
    progress,
    read_files,
)
from dicom_node.commands.options import AsJson, OptionalConfigPath
from dicom_node.logs import printable
from dicom_node.planning.planned import PlannedJob, SeriesUse, as_used, inputs_of

if TYPE_CHECKING:
    from dicom_node.job import LoadedModel
    from dicom_node.planning.routes import Route
    from segmentation.bundle import Bundle

State = Literal["segmented", "held", "skipped", "failed"]


@dataclass(frozen=True)
class Ending:
    """How one job ended: a line of the command's output."""

    state: State
    reason: str
    series_uid: str | None = None
    source: str | None = None  # the first file of that series
    outputs: list[str] = field(default_factory=list)
    measurements: list[dict[str, Any]] = field(default_factory=list)
    inputs: dict[str, str] = field(default_factory=dict)
    series: list[str] = field(default_factory=list)  # what each was used as, or why it was not
    holds: list[str] = field(default_factory=list)  # their codes
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [": ".join(filter(None, [self.state, self.source, self.reason]))]
        lines += [f"  {line}" for line in (*self.series, *self.notes)]
        lines += ["  {label}: {value:.4g} {unit}".format(**each) for each in self.measurements]
        lines += [f"  wrote {path}" for path in self.outputs]
        return "\n".join(map(printable, lines))


def segment(
    paths: Paths,
    out: Annotated[Path, typer.Option(file_okay=False, help="The folder to write results into.")],
    config: OptionalConfigPath = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME_OR_DIR", help="Use this model instead of the routes."),
    ] = None,
    release: Annotated[bool, typer.Option("--release", help="Also write what is held.")] = False,
    as_json: AsJson = False,
    calling_ae: CallingAe = "",
    called_ae: CalledAe = "",
) -> None:
    """Segment files or folders as the node would, and write the results to a folder."""
    from dicom_node.planning.identity import LONGEST_TEXT
    from dicom_node.planning.plan import jobs_of, plan

    routes, bundles = _routing(config, model, release=release)
    _make_folder(out)
    instances, problems = read_files(paths)
    endings = []

    def report(ending: Ending) -> None:
        endings.append(ending.state)
        print(json.dumps(asdict(ending)) if as_json else ending, flush=True)

    for problem in problems:
        report(Ending("failed", problem))
    stacks = plan(instances, routes, bundles, calling_ae=calling_ae, called_ae=called_ae)
    files = {
        (id(each.job), each.stack.first.instance.series_uid[:LONGEST_TEXT]): str(
            each.stack.instances[0].path
        )
        for each in reversed(stacks)
    }
    load = cache(lambda name: _load(bundles[name]))
    with progress() as bars:
        for job in bars.track(jobs_of(stacks), description="Segmenting"):
            ending = _carry_out(job, load, out, release=release)
            report(replace(ending, source=files[id(job), str(ending.series_uid)]))
    if "held" in endings and not release:
        typer.echo("What is held was not written; --release writes it too.", err=True)
    if "failed" in endings:
        raise typer.Exit(1)


def _routing(
    config: Path | None, model: str | None, *, release: bool
) -> tuple[Sequence["Route"], Mapping[str, "Bundle"]]:
    from dicom_node.config.load import default_config, load_config
    from dicom_node.planning.routes import Route
    from segmentation.bundle import find_bundle

    site = load_config(config) if config else None
    if model is None:
        site = site or default_config()
        return site.routes, site.bundles
    bundle = find_bundle(model)
    name = bundle.manifest.name
    route = Route(model=name, unsuited="hold" if release else "skip", send_to=["nowhere"])
    return [route], {name: bundle}


def _make_folder(out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise typer.BadParameter(
            f"cannot make {out}: {error.strerror}", param_hint="--out"
        ) from None


def _load(bundle: "Bundle") -> "LoadedModel":
    from dicom_node.job import LoadedModel

    return LoadedModel(bundle)


def _carry_out(
    job: PlannedJob, load: Callable[[str], "LoadedModel"], out: Path, *, release: bool
) -> Ending:
    """A result appears in `out` only when it is whole, and if held, only on release."""
    from dicom_node.planning.outcome import JobError

    if job.spec is None:
        state: State = "failed" if job.failed else "held" if job.holds else "skipped"
        codes = [hold.code for hold in job.holds]
        return Ending(state, job.reason, job.subjects[0].series_uid, holds=codes)
    from dicom_node.job import run_job

    try:
        with TemporaryDirectory(dir=out, prefix=".unfinished-") as scratch:
            model = load(job.spec.model)
            outcome = run_job(job.spec, model, root=Path(), out=Path(scratch), forms=["viewer"])
            held = holds.before_sending(outcome.holds, review=job.policy.review)
            kept = outcome.files if release or not held else ()
            written = [Path(scratch, file.name).replace(out / file.name) for file in kept]
    except (JobError, OSError, MemoryError) as error:
        return _ending("failed", str(error) or "there is not enough memory", job.series)
    state, uses = "held" if held else "segmented", as_used(job.series, outcome)
    return replace(
        _ending(state, holds.described(held) or job.reason, uses),
        outputs=list(map(str, written)),
        measurements=[each.model_dump() for each in outcome.measurements if written],
        holds=[hold.code for hold in held],
        notes=list(outcome.notes),
    )


def _ending(state: State, reason: str, uses: Sequence[SeriesUse]) -> Ending:
    series = [str(use) for use in uses if use.input != "image"]
    return Ending(state, reason, uses[0].series_uid, inputs=inputs_of(uses), series=series)
