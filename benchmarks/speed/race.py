"""Timing two contenders in turns."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

Contender = Callable[[], float]  # does the work once, and returns the seconds that count


@dataclass(frozen=True)
class Row:
    HEADING = "| Work | Ours | Beside | Theirs | Ratio | Stages and peak memory |"

    work: str
    peer: str
    ours: float
    theirs: float
    note: str = ""

    def __str__(self) -> str:
        times = f"{self.ours:.3g} s | {self.peer} | {self.theirs:.3g} s"
        return f"| {self.work} | {times} | {self.theirs / self.ours:.2f}× | {self.note} |"


def race(
    one: Contender, other: Contender, *, turns: int = 3, warm: bool = False
) -> tuple[float, float]:
    """The median seconds of each, after one turn to warm up unless they are `warm` already."""
    times = [(one(), other()) for _ in range(turns if warm else turns + 1)][-turns:]
    return median(first for first, _ in times), median(second for _, second in times)


def timed(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    start = clock()
    work()
    return clock() - start
