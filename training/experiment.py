"""Lay out the domains of ``adaptive-unet shifts``, run its shifts, and write their table."""

import json
from collections.abc import Sequence
from itertools import permutations
from pathlib import Path

import numpy as np

from training.data.layouts import PARTS, open_dataset
from training.errors import TrainingError
from training.fingerprint import take_fingerprint
from training.recipe import Settings, merged
from training.shifts import Domain, Scores, adaptive_row, shift_rows

Table = dict[str, dict[str, Scores]]
"""By shift, then by row."""


def run_experiment(
    folders: Sequence[Path],
    shifts: Sequence[str],
    settings: Settings,
    out: Path,
    *,
    prior: Path | None,
    rivals: bool,
) -> str:
    """The table in Markdown, which is also written to ``out`` after each shift.

    The domains are the data sets, or if there is only one, its channels.
    """
    wholes = [_domain(folder, settings, out, prior) for folder in folders]
    every_channel = wholes[0] if len(wholes) == 1 else None
    parts = _by_channel(every_channel, settings, prior) if every_channel else wholes
    domains = {domain.folder.name: domain for domain in parts}
    if len(domains) < max(2, len(parts)):
        raise TrainingError("give two or more data sets of different names, or one with channels")
    pairs = [_pair(shift, list(domains)) for shift in shifts] or list(permutations(domains, 2))
    for whole in wholes:
        take_fingerprint(whole.testing)
    if every_channel:
        every_channel.prior = None  # that one takes a single channel

    table: Table = {}
    for source, target in pairs:
        rows = (shift_rows if rivals else adaptive_row)(domains[source], domains[target])
        if every_channel and rivals:
            rows["Oracle, every channel"] = every_channel.oracle
        table[f"{source} → {target}"] = rows
        record = json.dumps({"format": 1, "dice": table}, indent=2, ensure_ascii=False)
        (out / "shifts.json").write_text(record, encoding="utf-8")
        (out / "shifts.md").write_text(markdown(table), encoding="utf-8")
    return markdown(table)


def markdown(table: Table) -> str:
    """A cell lists the segments in order; the last column is the mean of all the row's figures."""
    lines = [["Method", *table, "Mean"], ["---"] * (len(table) + 2)]
    for row in next(iter(table.values())):
        cells = [column[row] for column in table.values()]
        texts = (" / ".join(f"{score:.1f}" for score in cell) for cell in cells)
        lines.append([row, *texts, f"{np.mean(np.concatenate(cells)):.1f}"])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _domain(folder: Path, settings: Settings, out: Path, prior: Path | None) -> Domain:
    if not (all((folder / part).is_dir() for part in PARTS) or (folder / "labelsTs").is_dir()):
        raise TrainingError(f"{folder} needs train/ and test/, or labelsTr/ and labelsTs/")
    training, testing = (
        open_dataset(folder, testing=part, settings=settings).with_channels(
            settings.get("channels", ())
        )
        for part in (False, True)
    )
    return Domain(training, testing, _own(settings, training.name), out / training.name, prior)


def _own(settings: Settings, name: str) -> Settings:
    """The recipe with its table ``domains.NAME``, if it has one, laid over it."""
    shared = {key: value for key, value in settings.items() if key != "domains"}
    return merged(shared, settings.get("domains", {}).get(name, {}))


def _by_channel(whole: Domain, settings: Settings, prior: Path | None) -> list[Domain]:
    return [
        Domain(
            whole.training.with_channels([channel]),
            whole.testing.with_channels([channel]),
            _own(settings, channel) | {"channels": [channel]},
            whole.folder / channel.replace("/", "-"),
            prior,
        )
        for channel in whole.training.channels
    ]


def _pair(shift: str, names: list[str]) -> tuple[str, str]:
    source, _, target = shift.partition(":")
    if source not in names or target not in names:
        raise TrainingError(f"--shift takes SOURCE:TARGET from {', '.join(names)}, not '{shift}'")
    return source, target
