"""Timing two contenders in turns."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

Contender = Callable[[], float]  # does the work once, and returns the seconds that count


@dataclass(frozen=True)
class Row:
    work: str
    peer: str
    ours: float
    theirs: float
    note: str = ""

    def __str__(self) -> str:
        times = f"{self.ours:.3g} s | {self.peer} | {self.theirs:.3g} s"
        return f"| {self.work} | {times} | {self.theirs / self.ours:.1f}× | {self.note} |"


def race(ours: Contender, theirs: Contender, *, turns: int = 3) -> tuple[float, float]:
    """The median seconds of each, after one turn to warm up."""
    times = [(ours(), theirs()) for _ in range(turns + 1)][1:]
    return median(mine for mine, _ in times), median(other for _, other in times)


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
