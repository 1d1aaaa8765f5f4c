"""The ``adaptive-unet`` command. Each command imports torch only once it runs."""

import json
import math
import sys
from functools import reduce
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from segmentation.bundle import NNUNET_EXTRA, BundleError, find_bundle
from training.errors import TrainingError
from training.progress import console
from training.recipe import Settings, merged, read_settings

if TYPE_CHECKING:
    from training.evaluate import Result

UNLIMITED_STEPS = 10**9
WIDEST_TABLE = 10_000

app = typer.Typer(
    help="Train, fine-tune, import and evaluate models for dicom-node.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Data = Annotated[list[Path], typer.Argument(help="Data set folders, in any supported layout.")]
RecipeFiles = Annotated[
    list[Path] | None,
    typer.Option("--recipe", help="Settings in TOML, the later over the earlier if repeated."),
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
    recipe: RecipeFiles = None,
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
    recipe: RecipeFiles = None,
    prior: PriorFile = None,
    channels: Channels = None,
    each_channel: EachChannel = False,
    start_from: Annotated[
        str | None, typer.Option(help="A model to fine-tune, whose settings are kept.")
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
    from training.stages import Stages
    from training.train import plan
    from training.train import train as train_bundle

    steps = steps or (UNLIMITED_STEPS if minutes else None)
    schedule = {"steps": steps, "minutes": minutes, "validation": validation, "fold": fold}
    schedule["learning_rate"] = learning_rate
    start, first = (find_bundle(name) if name else None for name in (start_from, extractor))
    stages = Stages(start, first)
    given = _settings(recipe, channels, seed, training=schedule)
    dataset, settings = stages.read(data, given, each_channel=each_channel)
    whole = plan(dataset, settings)
    stages.check(whole)
    if dry_run:
        print(whole.to_toml())
        return
    manifest, comparison = train_bundle(dataset, whole, out, stages, prior=prior, resume=resume)
    print(f"Wrote the bundle {out}: {manifest.name} {manifest.version}")
    if manifest.parent == f"{manifest.name} {manifest.version}":
        console.print("The recipe gives it the name and version of its parent")
    scores = [f"Dice {score:.1f}  {name}" for name, score in manifest.scores.items()]
    for line in [comparison] if comparison else scores:
        print(line)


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
    from segmentation.segmenter import load_segmenter
    from training import evaluate as scoring
    from training.data.dataset import Target
    from training.data.layouts import open_dataset
    from training.data.numbering import labelled_as
    from training.train import read_split

    bundle = find_bundle(model)
    segments, segmenter = bundle.manifest.segments, load_segmenter(bundle)
    target = Target(segments, bundle.manifest.inputs, segmenter)
    dataset = open_dataset(data, testing=True, settings=read_settings(recipe), target=target)
    if channels:
        if not dataset.channels:
            raise TrainingError(f"{dataset.name} has no channels to choose from")
        dataset = dataset.with_channels(channels.split(","))
    dataset = labelled_as(scoring.suited(dataset, bundle.manifest), segments, bundle.manifest)
    cases = scoring.without_released(dataset)
    results = scoring.evaluate(segmenter, cases, segments)
    scoring.write_report(results, out)
    if as_json:
        print(*map(_json_line, results), sep="\n")
    else:
        _print_table(*scoring.table(results))
    if note := scoring.familiarity(results, read_split(bundle.path).get("training", [])):
        console.print(note)
    console.print(f"Wrote scores.csv and overlays.png to {out}")


@app.command()
def import_nnunet(
    folder: Annotated[Path, typer.Argument(help="The one with plans.json and fold_0/.")],
    out: Annotated[Path, typer.Option(help="The folder for the bundle.")],
    familiar: Annotated[
        Path | None, typer.Option(help="Images like those it was trained on, to calibrate holds.")
    ] = None,
    channels: Annotated[
        str | None, typer.Option(help="What its channels are, in order, such as t1ce,flair.")
    ] = None,
    modality: Annotated[
        list[str] | None, typer.Option(help="One that it accepts, such as CT; repeatable.")
    ] = None,
    orientation: Annotated[
        str | None, typer.Option(help="How its training volumes were stored, such as RAS.")
    ] = None,
    folds: Annotated[str | None, typer.Option(help="Use only these, such as 0,1 or all.")] = None,
    checkpoint: Annotated[str, typer.Option(help="In each fold.")] = "checkpoint_final.pth",
    mirroring: Annotated[bool, typer.Option(help="Also segment the mirrored images.")] = True,
    name: Annotated[str | None, typer.Option(help="For its results; else its data set's.")] = None,
) -> None:
    """Turn a trained nnU-Net v2 into a bundle that the node can serve."""
    if not find_spec("nnunetv2"):
        raise TrainingError(NNUNET_EXTRA)
    from training.nnunet import convert
    from training.nnunet.folder import TrainedFolder

    trained = TrainedFolder.open(folder, folds.split(",") if folds else (), checkpoint)
    names = channels.split(",") if channels else ()
    options = convert.Options(familiar, orientation, names, modality or (), name, mirroring)
    manifest, notes = convert.import_nnunet(trained, out, options)
    print(f"Wrote the bundle {out}: {manifest.name} {manifest.version}", *notes, sep="\n")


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
    recipe: RecipeFiles = None,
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
    recipes: list[Path] | None, channels: str | None, seed: int | None, **tables: Settings
) -> Settings:
    """The recipe files, with the options that were given laid over them."""

    def given(options: Settings) -> Settings:
        return {key: value for key, value in options.items() if value is not None}

    options = given({"channels": channels.split(",") if channels else None, "seed": seed})
    options |= {name: given(table) for name, table in tables.items()}
    return reduce(merged, [*map(read_settings, recipes or ()), options])


def _json_line(result: "Result") -> str:
    hd95 = {label: None if math.isnan(mm) else mm for label, mm in result.hd95.items()}
    return json.dumps(
        {"case": result.case, "dice": result.dice, "hd95": hd95, "doubt": result.doubt}
    )


def _print_table(heading: list[str], *rows: list[str]) -> None:
    """A line for each row, however long the names of the cases and however many the figures."""
    table = Table(box=None, padding=(0, 1, 0, 0))
    table.add_column(heading[0])
    for title in heading[1:]:
        table.add_column(Text(title), justify="right", width=max(5, *map(len, title.split())))
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=WIDEST_TABLE).print(table)
