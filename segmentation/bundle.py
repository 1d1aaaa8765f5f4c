"""Find and identify model bundles, without loading their weights into a network."""

import hashlib
import json
import os
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from segmentation.format1 import Format1Manifest
from segmentation.manifest import FORMAT, Manifest

MANIFEST = "manifest.json"
WEIGHTS = "weights.safetensors"
CARD = "README.md"
SHIPPED = Path(__file__).parent / "models"
NNUNET_EXTRA = "install dicom-node's nnunet extra: pip install '.[nnunet]'"
DESCRIPTIVE: dict[str, Any] = dict.fromkeys(
    ["description", "parent", "training_data", "scores"], True
)
UNDIGESTED: dict[str, Any] = DESCRIPTIVE | {
    "extractor": DESCRIPTIVE,
    "runtime": {"extractor": DESCRIPTIVE},
}


class BundleError(Exception):
    """A bundle is missing or broken; the message is one line."""


@dataclass(frozen=True)
class Bundle:
    """A model's folder. The digest covers the weights and all else that shapes a result."""

    path: Path
    manifest: Manifest
    digest: str


def find_bundle(name_or_dir: str | Path, *, base: Path | None = None) -> Bundle:
    """Open the shipped model of that name, or else that folder, relative to ``base``."""
    shipped = _shipped_names()
    if name_or_dir in shipped:
        return _read(SHIPPED / name_or_dir)
    folder = (base or Path()) / os.path.expanduser(name_or_dir)  # noqa: PTH111 - never raises
    if not os.path.isdir(folder):  # noqa: PTH112
        raise BundleError(
            f"unknown model '{name_or_dir}': give a bundle's folder or one of: {', '.join(shipped)}"
        )
    return _read(folder.resolve())


def shipped_bundles() -> list[Bundle]:
    return [_read(SHIPPED / name) for name in _shipped_names()]


def write_manifest(folder: Path, manifest: Manifest) -> None:
    (folder / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")


def first_problem(error: ValidationError) -> str:
    """One line that names the key and what is wrong with it."""
    problem = error.errors()[0]
    key = ".".join(map(str, problem["loc"]))
    return f"{key}: {problem['msg']}" if key else problem["msg"]


def _shipped_names() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED.glob(f"*/{MANIFEST}"))


def _read(folder: Path) -> Bundle:
    try:
        manifest, settings = _read_manifest(folder / MANIFEST)
        with (folder / WEIGHTS).open("rb") as weights:
            digest = hashlib.file_digest(weights, "sha256")
    except OSError as error:
        raise BundleError(f"not a model bundle: {error.filename}: {error.strerror}") from error
    if manifest.runtime.kind == "nnunet" and not find_spec("nnunetv2"):
        raise BundleError(f"{folder} is an nnU-Net: {NNUNET_EXTRA}")
    digest.update(settings.encode())
    return Bundle(folder, manifest, digest.hexdigest())


def _read_manifest(path: Path) -> tuple[Manifest, str]:
    """The manifest in today's format, and the text of it that counts towards the digest."""
    try:
        fields = json.loads(path.read_bytes())
        if not isinstance(fields, dict) or fields.get("format") not in (1, FORMAT):
            raise BundleError(f"{path} is not of format 1 or {FORMAT}, which this version reads")
        stored = (Format1Manifest if fields["format"] == 1 else Manifest).model_validate(fields)
        # Without its defaults, a manifest keeps its digest when the format gains a key.
        settings = stored.model_dump_json(exclude=UNDIGESTED, exclude_defaults=True)
        return stored.upgraded() if isinstance(stored, Format1Manifest) else stored, settings
    except ValidationError as error:
        raise BundleError(f"{path}: {first_problem(error)}") from error
    except ValueError as error:
        raise BundleError(f"{path} is not JSON: {error}") from error
