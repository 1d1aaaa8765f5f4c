"""The coded concepts that the objects share: a bundle's own, and the side of the body."""

from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from dicom_node.results import source
from dicom_node.results.findings import Finding
from dicom_node.results.result import Result
from segmentation import manifest

SIDES = {"left": codes.SCT.Left, "right": codes.SCT.Right, "bilateral": codes.SCT.Bilateral}
LATERALITIES = {"L": "left", "R": "right"}


def concept(code: manifest.Code) -> Code:
    return Code(code.value, code.scheme, code.meaning)


def side_of(result: Result, finding: Finding) -> Code | None:
    """The side that was measured if the bundle asks for that, and otherwise the source's."""
    side: str | None = finding.measured.side
    if "side" not in finding.segment.measurements:
        side = LATERALITIES.get(source.laterality(result.frames[0]))
    return SIDES[side] if side else None
