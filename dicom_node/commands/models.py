"""`dicom-node models`"""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from dicom_node.commands.options import DEFAULT_CONFIG, AsJson
from dicom_node.config.load import load_config
from segmentation.bundle import MANIFEST, Bundle, BundleError, find_bundle, shipped_bundles

OWN_FOLDER = "models"  # beside the configuration

SiteConfigPath = Annotated[
    Path | None,
    typer.Option("--config", "-c", envvar="DICOM_NODE_CONFIG", help="The configuration file."),
]


def models(config: SiteConfigPath = None, as_json: AsJson = False) -> None:
    """List the shipped models and the site's own, with their scores and their routes.

    The site's own are those that its routes name, and any in `models/` beside its configuration.
    """
    bundles = {bundle.path: bundle for bundle in shipped_bundles()}
    uses: dict[Path, list[str]] = {}
    if path := config or (DEFAULT_CONFIG if DEFAULT_CONFIG.exists() else None):
        site = load_config(path)
        every = site.every_bundle
        bundles |= {each.path: each for each in (*every.values(), *_in(path.parent / OWN_FOLDER))}
        for number, route in enumerate(site.routes, 1):
            for name, use in ((route.model, "route"), (route.shadow, "the shadow of route")):
                if name:
                    uses.setdefault(every[name].path, []).append(f"{use} {number}")
    for bundle in bundles.values():
        _show(bundle, uses.get(bundle.path, []), as_json=as_json)


def _in(folder: Path) -> list[Bundle]:
    found = []
    for manifest in sorted(folder.glob(f"*/{MANIFEST}")):
        try:
            found.append(find_bundle(manifest.parent.absolute()))
        except BundleError as error:
            print(f"dicom-node: {error}", file=sys.stderr)
    return found


def _show(bundle: Bundle, uses: list[str], *, as_json: bool) -> None:
    manifest, labels = bundle.manifest, [each.label for each in bundle.manifest.segments]
    if as_json:
        about = manifest.model_dump(include={"name", "version", "parent", "dimensions", "scores"})
        print(json.dumps(about | {"segments": labels, "path": str(bundle.path), "uses": uses}))
        return
    print(f"{manifest.name} {manifest.version} ({manifest.dimensions}D): {', '.join(labels)}")
    print(f"  {manifest.description}")
    if manifest.parent:
        print(f"  fine-tuned from {manifest.parent}")
    print(f"  in {bundle.path}" + (f", used by {' and '.join(uses)}" if uses else ""))
    for measured, dice in manifest.scores.items():
        print(f"  Dice {dice:5.1f}  {measured}")
