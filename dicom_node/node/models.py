"""Trying a model's weights in a process of its own, since the node never imports torch."""

import subprocess
import sys
from pathlib import Path

from dicom_node.errors import ConfigError
from segmentation.bundle import Bundle, BundleError, find_bundle

LOADING_SECONDS = 300


def must_load(name: str, bundle: Bundle) -> None:
    """Raise ConfigError unless a worker could load this bundle now."""
    command = [sys.executable, "-P", "-m", __name__, str(bundle.path), bundle.digest]
    try:
        trial = subprocess.run(command, capture_output=True, text=True, timeout=LOADING_SECONDS)
    except subprocess.TimeoutExpired:
        raise ConfigError(f"the model {name} took over {LOADING_SECONDS} s to load") from None
    if trial.returncode:
        why = trial.stderr.strip().rpartition("\n")[2] or f"status {trial.returncode}"
        raise ConfigError(f"the model {name} does not load: {why}")


def _load(folder: str, digest: str) -> None:
    from segmentation.segmenter import load_segmenter  # it imports ITK, which the node does without

    try:
        load_segmenter(bundle := find_bundle(Path(folder)))
    except BundleError as error:
        sys.exit(str(error))
    if bundle.digest != digest:
        sys.exit("its files are still changing")


if __name__ == "__main__":
    _load(*sys.argv[1:])
