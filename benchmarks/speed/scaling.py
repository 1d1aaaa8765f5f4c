"""What ten times the slices, jobs or ledger rows costs.

Everything runs in this process and is timed by its CPU time, so that neither starting Python nor
waiting for the disk can hide the growth.
"""

import gc
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, redirect_stdout
from dataclasses import dataclass
from functools import partial
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed.race import race, timed
from benchmarks.speed.series import mr_series, noise
from dicom_node.commands.main import app
from dicom_node.ledger.states import State
from kit.bundles import threshold_bundle
from kit.consoles import Visitor, console_in
from kit.ledgers import Desk, outcome_of, planned
from kit.phantoms import photograph, save

Work = Callable[[], object]
PAGES = ("/jobs", "/jobs?q=A&state=delivered", "/jobs/1", "/models", "/activity", "/metrics")
# What a column holds in copy number `copy` of a row, where it must differ.
RENUMBERED = {
    "id": "NULL",
    "job_id": "copy",
    "batch_id": "copy",
    "key": "copy",
    "token": "token || copy",
}
JOB_TABLES = ("batches", "instances", "jobs", "work", "attempts", "deliveries", "events", "history")


@dataclass(frozen=True)
class Growth:
    HEADING = "| Work | Size | CPU time | At ten times the size | Growth |"

    work: str
    size: str
    small: float
    large: float

    def __str__(self) -> str:
        times = f"{self.small:.3g} s | {self.large:.3g} s | {self.large / self.small:.1f}×"
        return f"| {self.work} | {self.size} | {times} |"


def scaling(folder: Path) -> Iterator[Growth]:
    yield from _files(folder)
    backlogs = (partial(_backlog, folder, count) for count in (100, 1000))
    yield _growth("The ledger's part in clearing a backlog", "100 jobs", *backlogs)
    yield from _ledgers(folder)


def _growth(work: str, size: str, small: Work, large: Work) -> Growth:
    """The small one runs ten times a turn, so that both meet as much of the machine's noise."""
    small()
    gc.collect()
    gc.freeze()  # what this process holds is no part of the work
    tenfold = partial(timed, lambda: [small() for _ in range(10)], time.process_time)
    ten_small, one_large = race(tenfold, partial(timed, large, time.process_time), warm=True)
    return Growth(work, size, ten_small / 10, one_large)


def _files(folder: Path) -> Iterator[Growth]:
    series = [mr_series(noise(n, 32), folder / f"mr{n}")[0].parent for n in (100, 1000)]
    few, some, many = (_photographs(folder / f"op{n}", n) for n in (3, 30, 300))
    yield _growth("`inspect`", "100 slices", *(partial(_cli, "inspect", s) for s in series))
    yield _growth(
        "`inspect`", "30 photographs", *(partial(_cli, "inspect", p) for p in (some, many))
    )
    for dimensions, size, inputs in ((3, "100 slices", series), (2, "3 photographs", (few, some))):
        bundle = threshold_bundle(folder / f"model{dimensions}", dimensions=dimensions)
        options = ("--model", bundle, "--release", "--out", folder / "out")
        yield _growth("`segment`", size, *(partial(_cli, "segment", i, *options) for i in inputs))


def _photographs(folder: Path, count: int) -> Path:
    return save([photograph() for _ in range(count)], folder)[0].parent


def _ledgers(folder: Path) -> Iterator[Growth]:
    sites = [_site(folder / f"site{count}", count) for count in (5000, 50_000)]
    with console_in(sites[0]) as small, console_in(sites[1]) as large:
        listings = (partial(_cli, "jobs", "--config", each.path) for each in (small, large))
        yield _growth("`jobs`", "5,000 jobs", *listings)
        visitors = [Visitor(each.url) for each in (small, large)]
        for visitor in visitors:
            visitor.log_in()
        for page in PAGES:
            visits = (partial(visitor.read, page) for visitor in visitors)
            yield _growth(f"The console's `{page}`", "5,000 jobs", *visits)


def _cli(*arguments: object) -> None:
    with redirect_stdout(StringIO()):
        if app(list(map(str, arguments)), standalone_mode=False):
            raise RuntimeError(f"dicom-node {arguments[0]} failed")


def _backlog(folder: Path, count: int) -> None:
    with TemporaryDirectory(dir=folder) as data_dir:
        _deliver(Path(data_dir), count)


def _deliver(data_dir: Path, count: int) -> None:
    """Each stage asks the ledger as the node does, with all the other jobs waiting there."""
    with closing(Desk(data_dir)) as desk:
        desk.clock.time = time.time()
        for series in range(count):
            desk.arrive(str(series))
        for batch in desk.batches.unplanned():
            paths = {each.sop_uid: each.path for each in desk.arrivals.of(batch.id)}
            desk.enter(batch, planned(batch.series_uid, paths, "A", ["pacs"]))
        while jobs := desk.attempts.next_up():
            desk.attempts.start(jobs[0], "worker")
            desk.attempts.finish(jobs[0], outcome_of(desk.jobs.spec(jobs[0].id)))
        while desk.deliveries.peers_waiting():
            desk.deliver()
        if desk.jobs.counts()[State.DELIVERED] != count:
            raise RuntimeError("the backlog was not cleared")


def _site(folder: Path, jobs: int) -> Path:
    """A folder whose ledger has this many copies of a delivered job, each with all its rows."""
    _deliver(folder / "var", 1)
    with closing(sqlite3.connect(folder / "var/ledger.sqlite")) as ledger, ledger:
        ledger.execute("UPDATE jobs SET model = 'retinal-vessels'")
        for table in JOB_TABLES:
            names = [name for _, name, *_ in ledger.execute(f"PRAGMA table_info({table})")]
            values = (RENUMBERED.get(name, name) for name in names)
            ledger.execute(
                f"""WITH RECURSIVE copies(copy) AS
                    (SELECT 2 UNION ALL SELECT copy + 1 FROM copies WHERE copy < {jobs})
                    INSERT INTO {table} SELECT {", ".join(values)} FROM copies, {table}"""
            )
    return folder
