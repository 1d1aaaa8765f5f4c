"""`dicom-node segment`: the node's job on local files, with no network."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from dicom_node.commands.local_files import (
    CalledAe,
    CallingAe,
    Paths,
    progress,
    read_files,
)
from dicom_node.commands.options import AsJson, OptionalConfigPath
from dicom_node.logs import printable

if TYPE_CHECKING:
    from dicom_node.planning.order import Order
    from dicom_node.planning.plan import Decision
    from dicom_node.planning.routes import Route
    from segmentation.bundle import Bundle


@dataclass(frozen=True)
class Ending:
    """How one stack ended: a line of the command's output."""

    state: Literal["segmented", "held", "skipped", "failed"]
    reason: str
    series_uid: str | None = None
    source: str | None = None  # the stack's first file
    outputs: list[str] = field(default_factory=list)
    measurements: list[dict[str, Any]] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [": ".join(filter(None, [self.state, self.source, self.reason]))]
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
    from dicom_node.planning.plan import plan

    routes, bundles = _routing(config, model, release=release)
    _make_folder(out)
    instances, problems = read_files(paths, calling_ae=calling_ae, called_ae=called_ae)
    endings = []

    def report(ending: Ending) -> None:
        endings.append(ending.state)
        print(json.dumps(asdict(ending)) if as_json else ending, flush=True)

    for problem in problems:
        report(Ending("failed", problem))
    with progress() as bars:
        for decision in bars.track(plan(instances, routes, bundles), description="Segmenting"):
            ending = _carry_out(decision, bundles, out, release=release)
            source = str(decision.instances[0].path)
            report(replace(ending, series_uid=decision.series_uid, source=source))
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


def _carry_out(
    decision: "Decision", bundles: Mapping[str, "Bundle"], out: Path, *, release: bool
) -> Ending:
    from dicom_node.planning.order import JobError

    if (order := decision.order) is None:
        return Ending("failed" if decision.failed else "skipped", decision.reason)
    if order.hold and not release:
        return Ending("held", order.hold)
    try:
        return _run(decision, order, bundles[order.model], out, release=release)
    except (JobError, OSError, MemoryError) as error:
        return Ending("failed", str(error) or "there is not enough memory")


def _run(
    decision: "Decision", order: "Order", bundle: "Bundle", out: Path, *, release: bool
) -> Ending:
    """A result appears in `out` only when it is whole, and if held, only on release."""
    from dicom_node.job import run_job

    with TemporaryDirectory(dir=out, prefix=".unfinished-") as scratch:
        outcome = run_job(order, bundle, root=Path(), out=Path(scratch))
        if outcome.hold and not release:
            return Ending("held", outcome.hold)
        written = [Path(scratch, file.name).replace(out / file.name) for file in outcome.files]
    return Ending(
        "held" if outcome.hold else "segmented",
        outcome.hold or decision.reason,
        outputs=list(map(str, written)),
        measurements=[measurement.model_dump() for measurement in outcome.measurements],
    )
