"""Logging for every process: one line per event, and never a value from a header."""

import logging
import warnings


def configure(level: int = logging.INFO) -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("dicom_node").setLevel(level)
    # These libraries quote the values that they dislike, patients' names among them.
    for library in ("pydicom", "pynetdicom", "highdicom"):
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)
        warnings.filterwarnings("ignore", module=library)
