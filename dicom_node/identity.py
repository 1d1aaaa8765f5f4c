"""How this implementation names itself to its peers."""

from pydicom.uid import UID

from dicom_node.planning.order import SOFTWARE_VERSION

IMPLEMENTATION_CLASS_UID = UID("2.25.231759412876405113976208153340917465281")
IMPLEMENTATION_VERSION = f"DICOMNODE_{SOFTWARE_VERSION}"[:16]
