"""`dicom-node models`"""

import json

from dicom_node.commands.options import AsJson, OptionalConfigPath
from dicom_node.config.load import load_config
from segmentation.bundle import shipped_bundles


def models(config: OptionalConfigPath = None, as_json: AsJson = False) -> None:
    """List the shipped models, and those that a configuration names, with their scores."""
    routed = load_config(config).bundles.values() if config else ()
    for bundle in {bundle.path: bundle for bundle in (*shipped_bundles(), *routed)}.values():
        manifest, labels = bundle.manifest, [s.label for s in bundle.manifest.segments]
        if as_json:
            about = manifest.model_dump(include={"name", "version", "dimensions", "scores"})
            print(json.dumps(about | {"segments": labels, "path": str(bundle.path)}))
            continue
        print(f"{manifest.name} {manifest.version} ({manifest.dimensions}D): {', '.join(labels)}")
        print(f"  {manifest.description}")
        print(f"  in {bundle.path}")
        for measured, dice in manifest.scores.items():
            print(f"  Dice {dice:5.1f}  {measured}")
