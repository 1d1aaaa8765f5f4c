"""A DICOMweb server's answer, in DICOM JSON (PS3.18 annex F) or XML (PS3.19 annex A.1).

pydicom reads no XML, and refuses JSON as servers write it, with a number as text or with no VR.
"""

import json
from xml.etree import ElementTree

from pydicom.tag import Tag


def data_sets(body: bytes) -> list[object] | None:
    """The data sets in the form of DICOM JSON. None if the body is in neither form."""
    try:
        if body.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"<"):
            root = ElementTree.fromstring(body.strip())
            return [_as_json(root)] if root.tag.endswith("NativeDicomModel") else None
        parsed = json.loads(body)
    except (ValueError, LookupError, RecursionError, ElementTree.ParseError):
        return None
    return parsed if isinstance(parsed, list) else [parsed]


def values(dataset: object, keyword: str) -> list[object]:
    """An attribute's values or items; none if it is absent or malformed."""
    key, elements = Tag(keyword).json_key, dataset if isinstance(dataset, dict) else {}
    element = elements.get(key) or elements.get(key.lower())
    found = element.get("Value") if isinstance(element, dict) else None
    return found if isinstance(found, list) else []


def text(dataset: object, keyword: str) -> str:
    return str(next(iter(values(dataset, keyword)), None) or "").strip(" \0\n")


def code(dataset: object, keyword: str) -> int:
    """A status code; 0 if there is none."""
    written = text(dataset, keyword)
    return int(written) if written.isdecimal() and len(written) <= 5 else 0


def _as_json(dataset: ElementTree.Element) -> dict[str, object]:
    return {
        attribute.get("tag", ""): {
            "Value": [_as_json(part) if len(part) else part.text for part in attribute]
        }
        for attribute in dataset
    }
