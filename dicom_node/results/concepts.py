"""The coded concepts that the objects share: a bundle's own, and the side of the body."""

from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from segmentation import manifest
from segmentation.measurement.side import Side

SIDES = {"left": codes.SCT.Left, "right": codes.SCT.Right, "bilateral": codes.SCT.Bilateral}


def concept(code: manifest.Code) -> Code:
    return Code(code.value, code.scheme, code.meaning)


def side_concept(side: Side | None) -> Code | None:
    return SIDES[side] if side else None
