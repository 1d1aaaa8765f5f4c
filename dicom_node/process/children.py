"""Child processes that are restarted when they die, and that die with their parent."""

import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

log = logging.getLogger(__name__)

LONGEST_PAUSE = 10.0
STEADY_SECONDS = 2.0  # a child that dies sooner than this is restarted ever more slowly


@dataclass(frozen=True)
class Program:
    """A module to run, and the line it gets on standard input, where `ps` cannot see it."""

    module: str
    settings: str
    environment: Mapping[str, str] = field(default_factory=dict)  # the parent's own values win


def settings_from_parent() -> str:
    """In a child: read its settings, and exit at once when the parent's pipe closes."""
    line = sys.stdin.readline()

    def follow_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(0)

    threading.Thread(target=follow_parent, daemon=True).start()
    return line


class Child:
    def __init__(self, program: Program, *, pause: float = 0) -> None:
        self.program = program
        self.pause = pause
        self.started = time.monotonic()
        self.stopping = False
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", program.module],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            bufsize=0,
            env={**program.environment, **os.environ},
            process_group=0,  # Ctrl-C is for the parent, which stops its children in order
        )
        with suppress(BrokenPipeError):
            if self.process.stdin:
                self.process.stdin.write(f"{program.settings}\n".encode())

    def stop(self) -> None:
        """Ask once: a second signal would make Celery drop the job in hand."""
        if not self.stopping:
            self.stopping = True
            self.process.terminate()


class Children:
    def __init__(self) -> None:
        self._children: dict[str, Child] = {}

    def keep(self, wanted: Mapping[str, Program]) -> None:
        """Start, restart and stop children to match `wanted`. Call it every moment or so."""
        pauses = {}
        for name, child in list(self._children.items()):
            age = time.monotonic() - child.started
            if child.process.poll() is None:
                if wanted.get(name) != child.program:
                    child.stop()
            elif age >= child.pause:
                del self._children[name]
                if not child.stopping:
                    log.warning("%s ended with status %d", name, child.process.returncode)
                    if age < child.pause + STEADY_SECONDS:
                        pauses[name] = min(child.pause * 2 + 1, LONGEST_PAUSE)
        for name in wanted.keys() - self._children.keys():
            self._children[name] = Child(wanted[name], pause=pauses.get(name, 0))

    def processes(self) -> dict[str, subprocess.Popen[bytes]]:
        return {name: child.process for name, child in self._children.copy().items()}

    def stop(self, seconds: float) -> None:
        """Let each finish what it has in hand, for `seconds` at most."""
        self.keep({})
        deadline = time.monotonic() + seconds
        for process in self.processes().values():
            try:
                process.wait(max(deadline - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
