"""How this software names itself, to its peers and in its results."""

from importlib.metadata import version

SOFTWARE_NAME = "dicom-node"
SOFTWARE_VERSION = version(SOFTWARE_NAME)
IMPLEMENTATION_CLASS_UID = "2.25.231759412876405113976208153340917465281"
IMPLEMENTATION_VERSION = f"DICOMNODE_{SOFTWARE_VERSION}"[:16]
