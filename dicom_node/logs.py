"""Logging for every process: one line per event, and never a value from a header."""

import logging
import threading
import warnings

from dicom_node.errors import unforeseen


class OneLine(logging.Formatter):
    """Leaves out the tracebacks that libraries log, whose messages could quote anything."""

    def format(self, record: logging.LogRecord) -> str:
        record.exc_info = None
        return printable(super().format(record)).strip()


def printable(text: str) -> str:
    """`text` on one line, with nothing in it that a terminal would act on."""
    return "".join(c if c.isprintable() else " " for c in text)


def configure(level: int = logging.INFO) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(OneLine("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.captureWarnings(True)
    threading.excepthook = _log_crash
    logging.getLogger("dicom_node").setLevel(level)
    # These libraries quote the values that they dislike, patients' names among them.
    for library in ("pydicom", "pynetdicom", "highdicom"):
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)
        warnings.filterwarnings("ignore", module=library)


def _log_crash(crash: threading.ExceptHookArgs) -> None:
    if crash.exc_value and crash.thread:
        logging.getLogger(__name__).error("%s: %s", crash.thread.name, unforeseen(crash.exc_value))
