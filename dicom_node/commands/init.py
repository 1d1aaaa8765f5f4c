"""`dicom-node init`"""

from dicom_node.commands.options import DEFAULT_CONFIG, ConfigPath
from dicom_node.config.load import TEMPLATE
from dicom_node.errors import ConfigError


def init(config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Write a commented configuration to edit."""
    config.parent.mkdir(parents=True, exist_ok=True)
    try:
        config.touch(mode=0o600, exist_ok=False)  # it may come to hold secrets
    except FileExistsError:
        raise ConfigError(f"{config} exists already, and was left as it is") from None
    config.write_bytes(TEMPLATE.read_bytes())
    option = "" if config == DEFAULT_CONFIG else f" --config {config}"
    print(f"Wrote {config}. Put your PACS in it, then run: dicom-node check{option}")
