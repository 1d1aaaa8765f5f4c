"""A child process for work that the node must not do itself, and that may have to wait.

It is given a request and gives an answer, each a line of text. It starts with the first request,
and ends when it has been idle for a while, or with its parent.
"""

import os
import select
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from queue import SimpleQueue
from types import MappingProxyType

IDLE_SECONDS = 60.0
LOOK_SECONDS = 0.05


class NoAnswerError(Exception):
    """The child died or hung."""


class OnDemandProcess:
    """The parent's handle on that child. One thread uses it, though any may `close` it."""

    def __init__(
        self,
        module: str,
        *,
        must_wait: Callable[[], bool] = bool,
        environment: Mapping[str, str] = MappingProxyType({}),
    ) -> None:
        """Prepare to run `module`.

        The child is suspended for as long as `must_wait` returns True.
        """
        self._command = [sys.executable, "-P", "-m", module]
        self._must_wait = must_wait
        self._environment = environment
        self._child: subprocess.Popen[str] | None = None
        self._last_used = 0.0
        self._is_closed = False

    def ask(self, request: str, *, seconds: float) -> str | None:
        """Return the child's answer, or None if the node is stopping.

        The time for which the child is suspended does not count towards `seconds`.
        """
        for _ in range(2):  # the first child may have been killed for no fault of the request
            if self._is_closed:
                return None
            answer = ""
            try:
                with suppress(BrokenPipeError):
                    answer = self._exchange(request, seconds)
            finally:
                self._last_used = time.monotonic()
                if not answer:
                    self._end()
            if answer:
                return answer
        if self._is_closed:
            return None
        raise NoAnswerError("its process died, perhaps for lack of memory")

    def stop_if_idle(self) -> None:
        """End the child if it has been idle for long enough.

        Call it when there is nothing to ask.
        """
        if time.monotonic() - self._last_used > IDLE_SECONDS:
            self._end()

    def close(self) -> None:
        self._is_closed = True
        if child := self._child:
            child.kill()
            child.wait()

    def _exchange(self, request: str, seconds: float) -> str:
        child = self._child = self._child or subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            env={**self._environment, **os.environ},
            process_group=0,
        )
        assert child.stdin and child.stdout
        child.stdin.write(f"{request}\n")
        child.stdin.flush()
        is_suspended, left = False, seconds
        while not select.select([child.stdout], [], [], LOOK_SECONDS)[0]:
            if self._must_wait() != is_suspended:
                is_suspended = not is_suspended
                child.send_signal(signal.SIGSTOP if is_suspended else signal.SIGCONT)
            if not is_suspended and (left := left - LOOK_SECONDS) < 0:
                raise NoAnswerError(f"it ran for longer than limits.job_seconds ({seconds:g})")
        child.send_signal(signal.SIGCONT)
        answer = child.stdout.readline()
        return answer if answer.endswith("\n") else ""

    def _end(self) -> None:
        if child := self._child:
            self._child = None
            with suppress(BrokenPipeError), child:
                child.kill()


def answer_requests(answer: Callable[[str], str]) -> None:
    """In the child: answer each request, and exit at once when the parent's pipe closes."""
    requests: SimpleQueue[bytes] = SimpleQueue()

    def follow_parent() -> None:
        for line in sys.stdin.buffer:
            requests.put(line)
        os._exit(0)

    threading.Thread(target=follow_parent, daemon=True).start()
    with os.fdopen(os.dup(1), "w", encoding="utf-8") as answers:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # what a library prints is no answer
        while True:
            print(answer(requests.get().decode()), file=answers, flush=True)
