"""`measurements.csv`: a row for each segment of each case, or one for a case with no masks."""

import csv
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, TextIO

from dicom_node.local.case_result import CaseResult, Output
from dicom_node.logs import printable

COLUMNS = (
    *("case", "state", "segment", "volume_ml", "area_percent"),
    *("lesions", "side", "long_axis_mm", "short_axis_mm", "holds", "reason", "notes"),
    *("model", "inputs", "source", "series_uid", "mask", "mask_values"),
)
ENCODING = "utf-8-sig"  # without its mark, Excel takes the file for Windows' own encoding
HEADER = ",".join(COLUMNS).encode(ENCODING)
SIZES = {"mL": "volume_ml", "%": "area_percent"}
# Some locales' spreadsheets end a cell at a semicolon too.
FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+\-@])")
NUMBER_OR_DATE = re.compile(r"\d[\d\s.,:/%-]*(e[+-]?\d+)?", re.IGNORECASE)

Row = Mapping[str, object]


class Table:
    """The table's file. Rows are appended as they come, so a run that is stopped loses none."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._earlier = sum(1 for _ in self._rows()) if path.exists() else 0
        self._models: dict[str, set[str]] = {}  # those of the rows added, by their source

    def add(self, result: CaseResult, outputs: Sequence[Output]) -> None:
        with _opened(self.path, "a") as file:
            writer = csv.DictWriter(file, COLUMNS)
            if not file.tell():
                writer.writeheader()
            for row in _rows_of(result, outputs):
                writer.writerow({column: _cell(column, value) for column, value in row.items()})
        for source in (result.source, *result.sources):
            models = self._models.setdefault(_cell("source", _absolute(source)), set())
            models.add(_cell("model", result.model))

    def drop_outdated(self) -> None:
        """Remove the rows of earlier runs for which this one has made others."""
        if not (self._earlier and self._models):
            return
        with TemporaryDirectory(dir=self.path.parent, prefix=".unfinished-") as scratch:
            with _opened(Path(scratch, "table"), "w") as file:
                writer = csv.DictWriter(file, COLUMNS, extrasaction="ignore")
                writer.writeheader()
                for at, row in enumerate(self._rows()):
                    models = self._models.get(row["source"])
                    if at >= self._earlier or not models or row["model"] not in {"", *models}:
                        writer.writerow(row)
            Path(scratch, "table").replace(self.path)

    def _rows(self) -> Iterator[dict[str, str]]:
        with _opened(self.path, "r") as file:
            yield from csv.DictReader(file)


def is_table(path: Path) -> bool:
    """Whether an earlier run wrote this file, and nobody has given it other columns since."""
    text = path.read_bytes() if path.is_file() else b""
    return text.startswith(HEADER + b"\r\n") and text.endswith(b"\n")


def _opened(path: Path, mode: Literal["r", "w", "a"]) -> TextIO:
    return path.open(mode, encoding=ENCODING, errors="surrogateescape", newline="")


def _absolute(path: Path) -> str:
    return os.path.abspath(path)  # noqa: PTH100 - a link keeps its own name


def _rows_of(result: CaseResult, outputs: Sequence[Output]) -> Iterator[Row]:
    case = {
        "case": result.case,
        "state": result.state,
        "holds": " ".join(dict.fromkeys(hold.code for hold in result.holds)),
        "reason": "" if result.state == "segmented" else result.reason,
        "notes": ". ".join([*result.notes, *result.unused]),
        "model": result.model,
        "inputs": ", ".join(f"{name}={Path(used).name}" for name, used in result.inputs.items()),
        "source": _absolute(result.source),
        "series_uid": result.series_uid,
    }
    if not result.findings:
        yield case
    for label, measured in result.measurements.items():
        mask = next((each for each in outputs if label in each.values), outputs[0])
        yield {
            **case,
            **measured.model_dump(exclude={"label", "value", "unit"}),
            SIZES[measured.unit]: measured.value,
            "segment": label,
            "mask": _absolute(mask.path),
            "mask_values": " ".join(map(str, mask.values.get(label, ()))),
        }


def _cell(column: str, value: object) -> str:
    """Format a cell.

    An apostrophe keeps text from being run as a formula, and a name from becoming a number.
    """
    text = printable("" if value is None else str(value))
    if column == "case" and NUMBER_OR_DATE.fullmatch(text):
        return f"'{text}"
    return FORMULA.sub(r"\1'", text)
