"""A PACS node that segments what it is sent."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dicom_node.local.model import Model


def load_model(name_or_folder: str | Path) -> "Model":
    """Load a shipped model by its name, or a bundle from its folder, to segment files with."""
    from dicom_node.local.model import Model  # slow to import, and most commands do without

    return Model(name_or_folder)
