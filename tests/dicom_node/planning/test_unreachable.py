"""A route is said never to match only when that is certain."""

import pytest

from dicom_node.planning.routes import Route
from dicom_node.planning.unreachable import unreachable
from kit.bundles import tiny_manifest

MODELS = {
    "m": tiny_manifest(dimensions=3, modalities=["MR"]),
    "newer": tiny_manifest(dimensions=3, modalities=["MR"], version="2"),
    "wider": tiny_manifest(dimensions=3, modalities=["MR", "CT"]),
    "contrast": tiny_manifest(dimensions=3, modalities=["MR"], needs_contrast=[0]),
    "flat": tiny_manifest(dimensions=2, modalities=["MR"]),
}


def route(**keys):
    return Route.model_validate({"model": "m", "send_to": ["pacs"]} | keys)


@pytest.mark.parametrize(
    ("above", "below", "is_unreachable"),
    [
        ({}, {"match": {"Modality": "MR"}}, True),
        ({"match": {"Modality": "MR"}}, {}, False),
        ({"match": {"0008,0060": ["MR", "CT"]}}, {"match": {"Modality": "mr"}}, True),
        ({"match": {"Modality": "MR"}}, {"match": {"Modality": ["MR", "CT"]}}, False),
        ({"calling_ae": {"pattern": "MR*"}}, {"calling_ae": "MR1"}, True),
        ({"calling_ae": {"not": "TEST"}}, {"calling_ae": {"not": "TEST"}, "frames": 9}, True),
        ({"calling_ae": {"not": "TEST"}}, {"calling_ae": {"pattern": "T*"}}, False),
        ({"frames": {"min": 10}}, {"frames": {"min": 20, "max": 30}}, True),
        ({"frames": {"min": 10}}, {"frames": {"max": 30}}, False),
        ({}, {"model": "newer"}, True),
        ({}, {"model": "wider"}, False),
        ({"model": "contrast"}, {}, False),
        ({"unsuited": "hold"}, {"model": "flat"}, False),
        ({}, {"unsuited": "hold"}, False),
        ({"unsuited": "hold"}, {"model": "wider"}, True),
    ],
)
def test_a_route_below_a_broader_one(above, below, is_unreachable):
    routes = [route(**above), route(**below)]
    found = unreachable(routes, [MODELS[each.model] for each in routes])
    assert found == ({2: 1} if is_unreachable else {})
