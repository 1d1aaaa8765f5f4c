"""The embedded transport: kombu's filesystem one, made safe against a kill at any moment."""

import os
import time
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import filesystem
from kombu.utils.json import dumps, loads


class Channel(filesystem.Channel):
    supports_fanout = False  # so there are no control files to tear

    def _put(self, queue: str, payload: Any, **kwargs: Any) -> None:  # type: ignore[override]
        draft = Path(self.data_folder_out, f"{time.monotonic_ns():020}.{queue}.draft")
        draft.write_text(dumps(payload))
        draft.rename(draft.with_suffix(".msg"))

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        for message in sorted(Path(self.data_folder_in).glob(f"*.{queue}.msg")):
            try:
                taken = message.rename(message.with_suffix(f".{os.getpid()}"))
            except FileNotFoundError:
                continue  # another worker was quicker
            payload = loads(taken.read_bytes())
            taken.unlink()
            return payload
        raise Empty


class Transport(filesystem.Transport):
    Channel = Channel
