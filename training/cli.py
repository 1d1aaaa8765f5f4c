"""The ``adaptive-unet`` command. Each command imports torch only once it runs."""

import json
import math
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from segmentation.bundle import BundleError, find_bundle
from training.errors import TrainingError
from training.progress import console
from training.recipe import Settings, merged, read_settings

if TYPE_CHECKING:
    from training.evaluate import Result

UNLIMITED_STEPS = 10**9

app = typer.Typer(
    help="Train and evaluate Adaptive UNets for dicom-node.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Data = Annotated[list[Path], typer.Argument(help="Data set folders, in any supported layout.")]
RecipeFile = Annotated[
    Path | None, typer.Option("--recipe", help="Settings in TOML; the rest come from the data.")
]
PriorFile = Annotated[
    Path | None, typer.Option(help="From `pretrain`; else one is made from the training images.")
]
Channels = Annotated[str | None, typer.Option(help="Use only these, such as flair or t1ce,flair.")]
EachChannel = Annotated[
    bool, typer.Option("--each-channel", help="Take every channel as an image of its own.")
]
Steps = Annotated[int | None, typer.Option(min=1, help="Number of training steps.")]
Seed = Annotated[int | None, typer.Option(min=0, help="Fixes the split, weights and batches.")]


@app.command()
def pretrain(
    data: Annotated[Path, typer.Argument(help="A folder of images, or a data set.")],
    out: Annotated[Path, typer.Option(help="The .safetensors file to write.")],
    recipe: RecipeFile = None,
    channels: Channels = None,
    each_channel: EachChannel = False,
    steps: Steps = None,
    seed: Seed = None,
) -> None:
    """Pre-train a domain prior generator on images, with no labels."""
    from training.data.dataset import selected
    from training.data.folders import read_unlabelled
    from training.data.layouts import open_dataset
    from training.pretrain import pretrain_on, save_prior

    settings = _settings(recipe, channels, seed, pretraining={"steps": steps})
    loose = read_unlabelled(data)
    dataset, settings = selected(
        [loose if loose.cases else open_dataset(data, settings=settings)], settings, each_channel
    )
    save_prior(pretrain_on(dataset, settings), out)
    print(out)


@app.command()
def train(
    data: Data,
    out: Annotated[Path, typer.Option(help="The folder for the bundle.")],
    recipe: RecipeFile = None,
    prior: PriorFile = None,
    channels: Channels = None,
    each_channel: EachChannel = False,
    start_from: Annotated[
        str | None, typer.Option(help="A model whose weights to go on from.")
    ] = None,
    extractor: Annotated[
        str | None, typer.Option(help="A model of an organ's outline, to run before this one.")
    ] = None,
    steps: Steps = None,
    minutes: Annotated[float | None, typer.Option(help="A time budget for the steps.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="At its highest.")] = None,
    validation: Annotated[float | None, typer.Option(help="Share of patients held out.")] = None,
    fold: Annotated[int | None, typer.Option(min=0, help="Which such share, from 0.")] = None,
    seed: Seed = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the checkpoint.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check the data, print the whole recipe, and stop.")
    ] = False,
) -> None:
    """Train a model, and write it as a bundle that the node can serve."""
    from segmentation.segmenter import load_segmenter
    from training.data.dataset import selected
    from training.data.layouts import open_dataset
    from training.data.outlines import outlined
    from training.stages import Stages
    from training.train import plan
    from training.train import train as train_bundle

    steps = steps or (UNLIMITED_STEPS if minutes else None)
    schedule = {"steps": steps, "minutes": minutes, "validation": validation, "fold": fold}
    schedule["learning_rate"] = learning_rate
    start, first = (find_bundle(name) if name else None for name in (start_from, extractor))
    stages = Stages(start, first)
    settings = stages.under(_settings(recipe, channels, seed, training=schedule))
    dataset, settings = selected(
        [open_dataset(each, settings=settings) for each in data], settings, each_channel
    )
    if settings.get("outline"):
        dataset = outlined(dataset, load_segmenter(first) if first else None)
    whole = plan(dataset, settings)
    stages.check(whole)
    if dry_run:
        print(whole.to_toml())
        return
    manifest = train_bundle(dataset, whole, out, stages, prior=prior, resume=resume)
    for name, score in manifest.scores.items():
        print(f"Dice {score:.1f}  {name}")
    print(f"Wrote the bundle {out}")


@app.command()
def evaluate(
    model: Annotated[str, typer.Argument(help="A shipped model's name, or a bundle's folder.")],
    data: Annotated[Path, typer.Argument(help="A data set; its test part if it has one.")],
    out: Annotated[Path, typer.Option(help="For scores.csv and overlays.png.")] = Path(
        "evaluation"
    ),
    channels: Channels = None,
    recipe: Annotated[
        Path | None, typer.Option(help="A recipe whose `sets` describes DATA.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one object a case.")] = False,
) -> None:
    """Score a model at the labels' own resolution: Dice, and for volumes HD95."""
    from segmentation.model import Model
    from training import evaluate as scoring
    from training.data.layouts import open_dataset
    from training.train import read_split

    bundle, dataset = (
        find_bundle(model),
        open_dataset(data, testing=True, settings=read_settings(recipe)),
    )
    if channels:
        if not dataset.channels:
            raise TrainingError(f"{dataset.name} has no channels to choose from")
        dataset = dataset.with_channels(channels.split(","))
    dataset = scoring.suited(dataset, bundle.manifest)
    segments = dataset.marking(bundle.manifest.segments)
    results = scoring.evaluate(Model.load(bundle), dataset.cases, segments)
    scoring.write_report(results, out)
    if as_json:
        print(*map(_json_line, results), sep="\n")
    else:
        _print_table(*scoring.table(results))
    if note := scoring.familiarity(results, read_split(bundle.path).get("training", [])):
        console.print(note)
    console.print(f"Wrote scores.csv and overlays.png to {out}")


@app.command()
def shifts(
    data: Annotated[
        list[Path], typer.Argument(help="A data set per domain, or one with channels.")
    ],
    out: Annotated[Path, typer.Option(help="For the table and the runs, which are resumed.")],
    shift: Annotated[
        list[str] | None, typer.Option(help="SOURCE:TARGET, repeatable; else every pair.")
    ] = None,
    rivals: Annotated[bool, typer.Option(help="Baselines, ablations and oracles as well.")] = True,
    recipe: RecipeFile = None,
    prior: PriorFile = None,
    steps: Steps = None,
    seed: Seed = None,
) -> None:
    """Train on each domain, test on the others, and compare with baselines and ablations."""
    from training.experiment import run_experiment

    settings = _settings(recipe, None, seed, training={"steps": steps})
    print(run_experiment(data, shift or [], settings, out, prior=prior, rivals=rivals), end="")


def main() -> None:
    try:
        if not find_spec("matplotlib"):
            raise TrainingError("install dicom-node's training extra: pip install '.[training]'")
        app()
    except (TrainingError, BundleError, OSError) as error:
        console.print(f"error: {error}")
        sys.exit(1 if isinstance(error, OSError) else 2)


def _settings(
    recipe: Path | None, channels: str | None, seed: int | None, **tables: Settings
) -> Settings:
    """The recipe file, with the options that were given laid over it."""

    def given(options: Settings) -> Settings:
        return {key: value for key, value in options.items() if value is not None}

    options = given({"channels": channels.split(",") if channels else None, "seed": seed})
    return merged(read_settings(recipe), options | {k: given(v) for k, v in tables.items()})


def _json_line(result: "Result") -> str:
    hd95 = {label: None if math.isnan(mm) else mm for label, mm in result.hd95.items()}
    return json.dumps(
        {"case": result.case, "dice": result.dice, "hd95": hd95, "doubt": result.doubt}
    )


def _print_table(heading: list[str], *rows: list[str]) -> None:
    table = Table(box=None)
    for place, title in enumerate(heading):
        justify: Literal["left", "right"] = "right" if place else "left"
        table.add_column(Text(title), justify=justify, overflow="fold", no_wrap=not place)
    for row in rows:
        table.add_row(*map(Text, row))
    Console().print(table)
